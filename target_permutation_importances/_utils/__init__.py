"""Small tools that know nothing of feature selection."""
