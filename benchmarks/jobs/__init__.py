"""A module an analysis, each with a list `JOBS`. Importing one must be cheap: inputs are made by the contenders."""
