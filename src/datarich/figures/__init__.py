"""Tables in, figures and reports out."""
