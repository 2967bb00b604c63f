"""SciPy's `ndimage`. The linear filters, minima and maxima have kernels; SciPy answers the rest.

The arguments are SciPy's, and a result is on the device of its inputs.
"""

from .._functions.foreign import publish as _publish
from ._calls import hosted as _hosted
from ._extremes import (
    black_tophat,
    grey_closing,
    grey_dilation,
    grey_erosion,
    grey_opening,
    maximum_filter,
    maximum_filter1d,
    minimum_filter,
    minimum_filter1d,
    morphological_gradient,
    white_tophat,
)
from ._linear import (
    convolve,
    convolve1d,
    correlate,
    correlate1d,
    gaussian_filter,
    gaussian_filter1d,
    gaussian_gradient_magnitude,
    gaussian_laplace,
    laplace,
    prewitt,
    sobel,
    uniform_filter,
    uniform_filter1d,
)

__all__ = [
    "affine_transform", "binary_closing", "binary_dilation", "binary_erosion", "binary_fill_holes",
    "binary_hit_or_miss", "binary_opening", "binary_propagation", "black_tophat", "center_of_mass",
    "convolve", "convolve1d", "correlate", "correlate1d", "distance_transform_bf",
    "distance_transform_cdt", "distance_transform_edt", "extrema", "find_objects",
    "fourier_ellipsoid", "fourier_gaussian", "fourier_shift", "fourier_uniform", "gaussian_filter",
    "gaussian_filter1d", "gaussian_gradient_magnitude", "gaussian_laplace",
    "generate_binary_structure", "generic_filter", "generic_filter1d", "generic_gradient_magnitude",
    "generic_laplace", "geometric_transform", "grey_closing", "grey_dilation", "grey_erosion",
    "grey_opening", "histogram", "iterate_structure", "label", "labeled_comprehension", "laplace",
    "map_coordinates", "maximum", "maximum_filter", "maximum_filter1d", "maximum_position", "mean",
    "median", "median_filter", "minimum", "minimum_filter", "minimum_filter1d", "minimum_position",
    "morphological_gradient", "morphological_laplace", "percentile_filter", "prewitt",
    "rank_filter", "rotate", "shift", "sobel", "spline_filter", "spline_filter1d",
    "standard_deviation", "sum", "sum_labels", "uniform_filter", "uniform_filter1d",
    "value_indices", "variance", "vectorized_filter", "watershed_ift", "white_tophat", "zoom",
]  # fmt: skip

affine_transform = _hosted("affine_transform")
binary_closing = _hosted("binary_closing")
binary_dilation = _hosted("binary_dilation")
binary_erosion = _hosted("binary_erosion")
binary_fill_holes = _hosted("binary_fill_holes")
binary_hit_or_miss = _hosted("binary_hit_or_miss")
binary_opening = _hosted("binary_opening")
binary_propagation = _hosted("binary_propagation")
center_of_mass = _hosted("center_of_mass")
distance_transform_bf = _hosted("distance_transform_bf")
distance_transform_cdt = _hosted("distance_transform_cdt")
distance_transform_edt = _hosted("distance_transform_edt")
extrema = _hosted("extrema")
find_objects = _hosted("find_objects")
fourier_ellipsoid = _hosted("fourier_ellipsoid")
fourier_gaussian = _hosted("fourier_gaussian")
fourier_shift = _hosted("fourier_shift")
fourier_uniform = _hosted("fourier_uniform")
generate_binary_structure = _hosted("generate_binary_structure")
generic_filter = _hosted("generic_filter")
generic_filter1d = _hosted("generic_filter1d")
generic_gradient_magnitude = _hosted("generic_gradient_magnitude")
generic_laplace = _hosted("generic_laplace")
geometric_transform = _hosted("geometric_transform")
histogram = _hosted("histogram")
iterate_structure = _hosted("iterate_structure")
label = _hosted("label")
labeled_comprehension = _hosted("labeled_comprehension")
map_coordinates = _hosted("map_coordinates")
maximum = _hosted("maximum")
maximum_position = _hosted("maximum_position")
mean = _hosted("mean")
median = _hosted("median")
median_filter = _hosted("median_filter")
minimum = _hosted("minimum")
minimum_position = _hosted("minimum_position")
morphological_laplace = _hosted("morphological_laplace")
percentile_filter = _hosted("percentile_filter")
rank_filter = _hosted("rank_filter")
rotate = _hosted("rotate")
shift = _hosted("shift")
spline_filter = _hosted("spline_filter")
spline_filter1d = _hosted("spline_filter1d")
standard_deviation = _hosted("standard_deviation")
sum = _hosted("sum")
sum_labels = _hosted("sum_labels")
value_indices = _hosted("value_indices")
variance = _hosted("variance")
vectorized_filter = _hosted("vectorized_filter")
watershed_ift = _hosted("watershed_ift")
zoom = _hosted("zoom")

_publish(globals())
