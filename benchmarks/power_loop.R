# Usage: Rscript power_loop.R GENES.csv PER_GROUP
# Prints the seconds that one replicate takes around DESeq2: simulate, fit, test, score.
suppressMessages(library(DESeq2))
arguments <- commandArgs(trailingOnly = TRUE)
genes <- read.csv(arguments[1])
samples <- data.frame(group = factor(rep(c("a", "b"), each = as.integer(arguments[2]))))
once <- function() {
  change <- sample(c(0, -1, 1), nrow(genes), replace = TRUE, prob = c(0.9, 0.05, 0.05))
  means <- genes$mean * 2^outer(change, samples$group == "b")
  counts <- matrix(rnbinom(length(means), mu = means, size = 1 / genes$dispersion), nrow(genes))
  table <- results(DESeq(suppressMessages(DESeqDataSetFromMatrix(counts, samples, ~group)), quiet = TRUE), alpha = 0.05)
  mean(table$padj[change != 0] < 0.05, na.rm = TRUE)
}
set.seed(1)
invisible(once())
cat("\n", system.time(replicate(2, once()))[["elapsed"]] / 2, "\n")
