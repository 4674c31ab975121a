"""The primitives as Numba kernels. Each is documented beside its twin in `vectorised`."""

from fastmetrics.backends.compiled.codes import (
    factorize,
    factorize_strings,
    factorize_text,
    looked_up,
    occurring,
)
from fastmetrics.backends.compiled.draws import draw_counts
from fastmetrics.backends.compiled.grouped import (
    centred_sums_by_group,
    class_sums,
    pair_sums,
    reduce_term_by_group,
)
from fastmetrics.backends.compiled.labels import (
    bin_of,
    count_binary,
    first_two,
    mark,
    sparse_outcomes,
)
from fastmetrics.backends.compiled.lists import rank_hits, sorted_by_group
from fastmetrics.backends.compiled.logits import cross_entropies
from fastmetrics.backends.compiled.moments import centred_sums
from fastmetrics.backends.compiled.packed_rows import descending_order
from fastmetrics.backends.compiled.placements import precision_slopes, rivals_above
from fastmetrics.backends.compiled.powers import power_sums, product_sums, term_values
from fastmetrics.backends.compiled.quantiles import near_quantile
from fastmetrics.backends.compiled.resamples import (
    lane_cells,
    lane_max,
    lane_sums,
    lane_sweep,
    running_weights,
)
from fastmetrics.backends.compiled.rowwise import (
    discounted_gain,
    fold_rows,
    highest_columns,
    own_scores,
)
from fastmetrics.backends.compiled.sorting import ascending
from fastmetrics.backends.compiled.sums import (
    as_term,
    crossed_sums,
    reduce_term,
    scatter_add,
    scatter_max,
    trapezoids,
    within,
)
from fastmetrics.backends.compiled.sweeping import sweep, sweep_short, tally
from fastmetrics.backends.compiled.windows import window_sweep
