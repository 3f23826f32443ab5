"""Binary and multi-class responses: a generalised linear model with an I-prior."""
