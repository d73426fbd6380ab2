# Prints the values that designs.test.ts expects. Run it with: Rscript tests/analysis/reference.R
library(rpact)
cat("rpact", as.character(packageVersion("rpact")), "\n")
design <- function(shares, alpha) {
  getDesignGroupSequential(informationRates = shares, alpha = alpha, sided = 1, typeOfDesign = "asOF")
}
show <- function(values) cat(sprintf("%.6g", values), "\n", sep = " ")

for (shares in list(1:2 / 2, 1:3 / 3, 1:5 / 5, c(6, 12, 17, 22) / 22, 1:10 / 10)) {
  for (alpha in c(0.025, 0.025 / 3)) {
    cat("alpha", alpha, "shares", shares, "\n")
    show(design(shares, alpha)$criticalValues)
  }
}

cat("ordinary and repeated p-values, one-sided, at five looks\n")
means <- getDataset(n = rep(40, 5), means = c(0.5, 0.2, 0.1, 0.05, -0.1), stDevs = rep(1, 5))
stages <- getStageResults(design(1:5 / 5, 0.025), means, normalApproximation = TRUE)
show(stages$overallPValues)
show(getRepeatedPValues(stages))
