"""Multinomial logistic regression on the pieces of a matrix."""
