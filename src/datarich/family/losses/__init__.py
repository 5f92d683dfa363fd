"""The losses by which a family is fitted. Screening is the thesis's; the others are not."""
