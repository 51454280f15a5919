"""The mathematics of each diffusion method. Nothing here knows about networks, files or budgets."""
