"""`einsum`: parse, plan, execute."""

from .functions import einsum, multi_einsum
from .plan import ContractionPlan, estimate_flops, plan_contraction

__all__ = ["ContractionPlan", "einsum", "estimate_flops", "multi_einsum", "plan_contraction"]
