orders <- read.csv(commandArgs(trailingOnly = TRUE)[1])
cat(sprintf("Mean order: %g\n", mean(orders$amount)))
