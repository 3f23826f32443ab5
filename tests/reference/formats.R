# Writes formats.json: how R prints random numbers. Run from this folder, in an ASCII locale.
set.seed(1)
draw <- function(n, spread) signif(rnorm(n) * 10^(sample(-9:9, 1) + runif(n, 0, spread)), 7)
cases <- function(count, one) replicate(count, one(), simplify = FALSE)
answers <- list(
  format = cases(60, function() {
    x <- signif(draw(3, 3), sample(1:7, 1))
    digits <- sample(3:5, 1)
    list(x = x, digits = digits, text = trimws(format(x, digits = digits)))
  }),
  pval = cases(60, function() {
    x <- signif(10^-runif(3, 0, sample(c(3, 8, 30), 3, replace = TRUE)), 7)
    digits <- sample(3:4, 1)
    list(x = x, digits = digits, text = format.pval(x, digits = digits))
  }),
  coefficients = cases(30, function() {
    estimate <- draw(3, 2)
    t <- signif(sign(estimate) * 10^runif(3, -1, 1.5), 7)
    x <- signif(cbind(estimate, estimate / t, t, 2 * pt(-abs(t), 60)), 7)
    dimnames(x) <- list(letters[1:3], c("Estimate", "Std. Error", "t value", "Pr(>|t|)"))
    list(x = x, text = capture.output(printCoefmat(x, digits = 4)))
  }),
  residuals = cases(30, function() {
    x <- draw(9, 0)
    quantiles <- setNames(zapsmall(quantile(x), 5), c("Min", "1Q", "Median", "3Q", "Max"))
    list(x = x, text = capture.output(print(quantiles, digits = 4)))
  })
)
jsonlite::write_json(answers, "formats.json", auto_unbox = TRUE, digits = NA)
