"""A made-up input, output and estimator: each is one module, and one row that `rows` adds."""
