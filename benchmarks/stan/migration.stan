// The migration model with pooled effects and no plate-level term for the control.
// Effects and shapes, which the data pin down, are centred; the two small variances are not.
// by_cell = 1 evaluates every cell; by_cell = 0 uses each well's n, sum of v and sum of log v.
data {
  int<lower=0, upper=1> by_cell;
  int N; int W; int G; int T; int P;
  vector[N] v;
  int cell_well[N];
  vector[W] n; vector[W] sum_v; vector[W] sum_log_v;
  int well_plate[W];
  int well_group[W];       // 1 for the control, else 1 + the plate-by-treatment index
  int group_treatment[G];
  real alpha_mean;
}
parameters {
  vector[P] alpha_p;
  real kappa_mu;
  real<lower=0> sigma_bio; real<lower=0> sigma_tech; real<lower=0> sigma_delta; real<lower=0> kappa_sigma;
  vector[T] delta_t; vector[G] z_group; vector[W] z_well; vector[W] log_shape;
}
model {
  vector[G + 1] delta_tp = append_row(0, delta_t[group_treatment] + sigma_bio * z_group);
  vector[W] log_rate = log_shape - alpha_p[well_plate] - delta_tp[well_group] - sigma_tech * z_well;
  vector[W] shape = exp(log_shape);
  vector[W] rate = exp(log_rate);
  alpha_p ~ normal(alpha_mean, 1);
  kappa_mu ~ normal(1.5, 1);
  [sigma_bio, sigma_tech, sigma_delta, kappa_sigma] ~ std_normal();
  delta_t ~ normal(0, sigma_delta);
  log_shape ~ normal(kappa_mu, kappa_sigma);
  z_group ~ std_normal(); z_well ~ std_normal();
  if (by_cell)
    v ~ gamma(shape[cell_well], rate[cell_well]);
  else
    target += dot_product(n, shape .* log_rate - lgamma(shape)) + dot_product(shape, sum_log_v)
              - dot_product(rate, sum_v);
}
