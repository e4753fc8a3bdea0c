# For each pair of files X<k>.csv and y<k>.csv in the working folder: susieR's seconds, and then its sets.
library(susieR)
for (number in seq_along(Sys.glob("X*.csv")) - 1) {
  X <- as.matrix(read.csv(sprintf("X%d.csv", number), header = FALSE))
  y <- scan(sprintf("y%d.csv", number), quiet = TRUE)
  if (number == 0) susie(X[1:50, 1:5] + rnorm(250), y[1:50])
  seconds <- system.time(fit <- suppressWarnings(susie(X, y, L = 10)))[["elapsed"]]
  writeLines(c(seconds, vapply(fit$sets$cs, paste, "", collapse = " ")), sprintf("sets%d.txt", number))
}
