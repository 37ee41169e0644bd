# Usage: Rscript migration.R MODEL.stan CACHE.rds [DATA.json DRAWS.csv ITERATIONS]
# Compiles the model once, then runs one chain and prints its CPU seconds.
suppressMessages(library(rstan))
arguments <- commandArgs(trailingOnly = TRUE)
if (!file.exists(arguments[2])) saveRDS(stan_model(arguments[1], boost_lib = "/usr/include"), arguments[2])
if (length(arguments) > 2) {
  model <- readRDS(arguments[2])
  data <- jsonlite::fromJSON(arguments[3])
  kept <- c("delta_t", "sigma_bio", "sigma_tech", "sigma_delta", "kappa_mu", "kappa_sigma")
  spent <- system.time(fit <- sampling(model, data, pars = kept, chains = 1, seed = 1, refresh = 0,
                                       iter = as.integer(arguments[5]), init_r = 0.5))
  write.csv(as.matrix(fit, pars = kept), arguments[4], row.names = FALSE)
  cat("\n", spent[["user.self"]] + spent[["sys.self"]], "\n")
}
