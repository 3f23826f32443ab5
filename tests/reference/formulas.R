# R's model matrices, on the rows fitted and on new rows. Run in this folder: Rscript formulas.R
library(splines)
set.seed(1)
n <- 18
d <- data.frame(
  y = round(rnorm(n), 2), x = round(runif(n, 1, 10), 1), z = round(runif(n, 1, 3), 2),
  g = rep(c("b", "a", "c"), 6), h = rep(c("u", "v"), each = 9), k = rep(c(10, 2, 4), each = 6),
  b = rep(c(TRUE, FALSE), 9)
)
new <- data.frame(
  y = 1:3, x = c(0.2, 5.5, 12), z = c(2, 1.5, 4), g = c("c", "a", "b"), h = c("v", "v", "u"),
  k = c(4, 4, 10), b = c(FALSE, TRUE, TRUE)
)
formulas <- c(
  "y ~ 1", "y ~ .", "y ~ . - z - g", "log(z) ~ . - y", "y ~ x * g", "y ~ g * h - 1", "y ~ 0 + x + g + h",
  "y ~ g:h", "y ~ g:h - 1", "y ~ x:g", "y ~ x:g - 1", "y ~ x + x:g", "y ~ g + x:g", "y ~ x:g + h - 1",
  "y ~ g:x + x", "y ~ g/x", "y ~ g/h/x", "y ~ (g + h)/x", "y ~ g + h %in% g", "y ~ x %in% (g + h)",
  "y ~ z * x %in% h", "y ~ (x + g + h)^2", "y ~ (x + z + h + b)^3 - x:z", "y ~ (x + h)^9",
  "y ~ (x:z + h + b)^2", "y ~ g * h * x", "y ~ x:h + x:g", "y ~ g:h + g:b", "y ~ x:z + x:g:h",
  "y ~ x:z + x:g",
  "y ~ x + (z - 1)", "y ~ -1 + x", "y ~ x + -1", "y ~ x - 1 + 1", "y ~ x - 0", "y ~ (x + z):(g + b)",
  "y ~ b", "y ~ b - 1", "y ~ factor(k)", "y ~ as.factor(k):x", "y ~ poly(x, 2) * g",
  "y ~ g:poly(x, 2):poly(z, 2)", "y ~ factor(g, levels=c('c','a','b'))",
  "y ~ factor(k, labels = c('p', 'q', 'r'))", "y ~ relevel(factor(g), ref = 'b')",
  "y ~ cut(x, c(0, 3, 6.5, Inf))", "y ~ cut(z, c(1, 2, 4), right = FALSE, include.lowest = TRUE)",
  "y ~ interaction(h, g)", "y ~ I(x^2) + I((x+1)^2)", "y ~ I(2*x+z) + I(x/z) + I(-x^2) + I(x^-1)",
  "y ~ I(2^-z*3) + I(2^z^2)", "y ~ I(2*x%%3) + I(2*x%/%3)", "y ~ I(x>3 & z<2 | b)", "y ~ I(!b)",
  "y ~ I(!x > 5)", "y ~ I(g == 'a') + I(g != 'b')", "y ~ I(x * g %in% c('a', 'c')) + I(k %in% 2:4)",
  "y ~ I(b + (x > 5))", "y ~ log(x) + log(x, 2) + log(x, base=10) + sqrt(z) + sin(2*pi*x/10)",
  "y ~ pmax(x - 4.50, 0) + pmin(x, z) + round(x) + abs(x - 5) + ceiling(z)",
  "y ~ ifelse(x > 5, log(x), 0) + ifelse(b, 'yes', 'no')", "y ~ scale(x) + scale(z, scale = FALSE)",
  "y ~ scale(x, center = FALSE) + scale(z, 2, 3)", "y ~ poly(x, 1)", "y ~ poly(x, 6)",
  "y ~ poly(x, degree=3, raw=TRUE)", "y ~ bs(x)", "y ~ bs(x, df = 7)", "y ~ bs(x, 4, degree = 1)",
  "y ~ bs(x, knots = c(4, 6), degree = 2)", "y ~ bs(x, df = 6, intercept = TRUE) - 1",
  "y ~ bs(x, df = 5, Boundary.knots = c(3, 9))", "y ~ ns(x)", "y ~ ns(x, 2)", "y ~ ns(x, df = 5)",
  "y ~ ns(x, knots = seq(3, 7, by = 2))", "y ~ ns(x, df = 4, intercept = T) - 1",
  "y ~ ns(x, df = 3, Boundary.knots = c(3, 9))", "y ~ ns(log(x), 3):h",
  "y ~ x + offset(z) + offset(log(x))", "y - z ~ x", "y/z ~ x", "y^2 ~ x"
)
case <- function(text) {
  frame <- model.frame(as.formula(text), d)
  matrix <- model.matrix(terms(frame), frame)
  # R cannot evaluate some of these calls again on a few new rows.
  terms <- if (grepl("center = FALSE", text)) NULL else terms(frame)
  list(
    formula = text, names = I(colnames(matrix)), assign = I(attr(matrix, "assign")),
    y = as.numeric(model.response(frame)), offset = model.offset(frame), matrix = unname(matrix),
    new = if (!is.null(terms) && !grepl("labels|interaction", text)) {
      unname(model.matrix(terms, model.frame(terms, new, xlev = .getXlevels(terms, frame))))
    }
  )
}
cases <- suppressWarnings(lapply(formulas, case))
rows <- vapply(cases, jsonlite::toJSON, "", auto_unbox = TRUE, digits = 12, null = "null")
tables <- vapply(list(d, new), jsonlite::toJSON, "", dataframe = "columns")
writeLines(
  sprintf('{"data": %s,\n"new": %s,\n"cases": [\n%s\n]}', tables[1], tables[2], paste(rows, collapse = ",\n")),
  "formulas.json"
)
