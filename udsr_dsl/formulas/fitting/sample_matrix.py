from udsr_dsl.numerics.likelihoods import Likelihood as Likelihood
