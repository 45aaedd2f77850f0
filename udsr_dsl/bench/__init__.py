"""`udsr bench`. No search and no training imports this package, which holds known answers."""
