"""The primitives in NumPy: the specification that the compiled ones are checked against."""

from fastmetrics.backends.vectorised.codes import (
    factorize,
    factorize_strings,
    factorize_text,
    looked_up,
    occurring,
)
from fastmetrics.backends.vectorised.grouped import (
    centred_sums_by_group,
    class_sums,
    near_quantile,
    pair_sums,
    reduce_term_by_group,
)
from fastmetrics.backends.vectorised.labels import (
    bin_of,
    count_binary,
    first_two,
    mark,
    sparse_outcomes,
)
from fastmetrics.backends.vectorised.lists import rank_hits, sorted_by_group
from fastmetrics.backends.vectorised.logits import cross_entropies
from fastmetrics.backends.vectorised.placements import precision_slopes, rivals_above
from fastmetrics.backends.vectorised.powers import power_sums, product_sums, term_values
from fastmetrics.backends.vectorised.resamples import (
    draw_counts,
    lane_cells,
    lane_max,
    lane_sums,
    lane_sweep,
    running_weights,
)
from fastmetrics.backends.vectorised.rowwise import (
    discounted_gain,
    fold_rows,
    highest_columns,
    own_scores,
)
from fastmetrics.backends.vectorised.sums import (
    as_term,
    centred_sums,
    crossed_sums,
    reduce_term,
    scatter_add,
    scatter_max,
    trapezoids,
    within,
)
from fastmetrics.backends.vectorised.sweeping import (
    ascending,
    descending_order,
    sweep,
    sweep_short,
    tally,
)
from fastmetrics.backends.vectorised.windows import window_sweep
