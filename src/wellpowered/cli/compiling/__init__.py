"""Compiling kernels before they are needed, in processes of their own."""
