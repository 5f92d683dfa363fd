# Prints the overall ATT and the seconds of fect's interactive fixed effects, with its rank chosen.
panel <- read.csv(commandArgs(TRUE)[1])
seconds <- system.time(fit <- suppressMessages(fect::fect(
  y ~ a, data = panel, index = c("unit", "period"), force = "two-way", method = "ife",
  CV = TRUE, r = c(0, 4), parallel = FALSE, seed = 0
)))[["elapsed"]]
cat("\n", fit$att.avg, seconds, "\n")
