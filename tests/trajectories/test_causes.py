"""Effects that could pass for causes, changes that no flip explains, and small exact rules."""

import numpy as np
import pytest

import tdjunta as tj

pytestmark = pytest.mark.filterwarnings("ignore:the fit is inconclusive")


def switches(seed, rows=3000, dim=7, rate=0.05):
    return np.cumsum(np.random.default_rng(seed).random((rows, dim)) < rate, axis=0) % 2 == 1


def faults(rate, seed, rows=3000):
    return np.random.default_rng([seed, 1]).random(rows) < rate


def late(column, rows):
    return np.r_[np.repeat(column[:1], rows), column[: len(column) - rows]]


def fit(columns, y, **options):
    return tj.fit(1 - 2 * np.column_stack(columns).astype(int), y, **options)


EFFECTS = {
    "one bad cell": lambda y: [y ^ (np.arange(len(y)) == 700)],
    "noisy": lambda y: [y ^ faults(0.04, 9)],
    "inverted and late": lambda y: [~late(y, 1)],
    "lingering": lambda y: [y | late(y, 1) | late(y, 2)],
    "bursts of faults": lambda y: [y ^ faults(0.005, 9, 600).repeat(5)],
    "several": lambda y: [y, ~y ^ faults(0.01, 8), y ^ faults(0.01, 9), late(y, 3)],
}


@pytest.mark.parametrize(("lag", "noise"), [(0, 0.02), (2, 0)])
@pytest.mark.parametrize("effect", EFFECTS)
def test_an_effect_is_set_aside(effect, lag, noise):
    x = switches(lag)
    y = late(x[:, 0] & x[:, 1], lag) ^ faults(noise, 0)
    effects = EFFECTS[effect](y)
    result = fit([x, *effects], y)
    assert (result.support, result.lag) == ((0, 1), lag)
    assert result.copies == tuple(f"x{7 + j}" for j in range(len(effects)))
    assert "Copies of the label, set aside: 'x7'" in str(result)


@pytest.mark.parametrize("logged", [1, 2])
@pytest.mark.parametrize("effect", EFFECTS)
def test_an_effect_alone_is_never_an_answer(effect, logged):
    x = switches(0)
    y = x[:, 0] & x[:, 1]
    result = fit([x[:, logged:], *EFFECTS[effect](y)], y)
    assert not result.conclusive and result.missed_influence == 1
    assert logged == 1 or result.warnings[0].startswith("only a copy of the label was found")


def test_an_effect_of_a_real_label():
    x = switches(0)
    y = late(4.0 * (x[:, 0] ^ x[:, 1]), 2) + np.random.default_rng(0).normal(0, 0.2, 3000)
    result = fit([x, y > 2], y)
    assert (result.support, result.lag, result.copies) == ((0, 1), 2, ("x7",))
    assert not fit([x[:, 2:], y > 2], y).conclusive


def test_a_lamp_that_shows_whether_a_real_label_is_high():
    x = switches(0, 8000)
    y = x[:, :3] @ [1, 2, 4] + np.random.default_rng(0).normal(0, 0.3, 8000)
    result = fit([x, y > 6], y)
    assert (result.support, result.copies, result.conclusive) == ((0, 1, 2), ("x7",), True)


def test_an_effect_that_is_mixed_with_another_column():
    x = switches(0)
    y = late(x[:, 0] & x[:, 1], 1)
    result = fit([x, y ^ x[:, 2]], y)
    assert (result.support, result.lag) == ((0, 1), 1)
    assert not fit([x[:, 2:], y ^ x[:, 2]], y).conclusive
    assert fit([x, y & x[:, 2], y & ~x[:, 2]], y).support == (0, 1)


@pytest.mark.parametrize("lag", [1, 3])
def test_two_effects_that_together_give_the_label(lag):
    x = switches(0, 8000)
    y = late(x[:, 0] ^ x[:, 1], lag)
    idle = np.random.default_rng(0).integers(3, size=8000)[np.cumsum(np.diff(y, prepend=False))]
    result = fit([x, y & (idle != 0), y & (idle != 1)], y)  # each call starts one pump, or both
    assert (result.support, result.lag) == ((0, 1), lag)


def test_registers_that_the_label_decodes_are_its_causes():
    x = switches(0, 8000)
    stored = [late(x[:, j], 1) for j in (0, 1)]
    result = fit([x, *stored], stored[0] ^ stored[1])
    assert (result.support, result.lag, result.conclusive) == ((7, 8), 0, True)


def test_two_copies_that_make_up_for_each_other_are_no_answer():
    x = switches(0, 8000)
    y, is_slow = x[:, 0] & x[:, 1], faults(0.5, 3, 8000)
    result = fit([x[:, 2:], y & (late(y, 1) | is_slow), y & (late(y, 1) | ~is_slow)], y)
    assert not result.conclusive and result.missed_influence == 1


@pytest.mark.parametrize("lag", [0, 2])
def test_a_bus_that_carries_the_label_is_a_copy(lag):
    x = switches(0, 8000)
    y = late(x[:, :3].sum(axis=1), lag)
    port = [y & 1, y >> 1]
    result = fit([x, *port], y)
    assert (result.support, result.lag, result.copies) == ((0, 1, 2), lag, ("x7", "x8"))
    assert fit([x[:, 3:], *port], y).warnings[0].startswith("only a copy of the label was found")


def test_the_terms_of_a_weighted_sum_are_no_bus():
    x = switches(0, 8000)
    result = fit([x], x[:, :3] @ [10, 5, 20])
    assert (result.support, result.copies, result.conclusive) == ((0, 1, 2), (), True)


@pytest.mark.parametrize(("lag", "noise"), [(1, 0), (4, 0), (1, 0.02)])
def test_a_column_that_the_label_follows_is_a_cause(lag, noise):
    x = switches(0, 8000, rate=0.07)
    y = ~late(x[:, 3], lag) ^ faults(noise, 0, 8000)
    result = fit([x, late(y, 1)], y)
    assert (result.support, result.lag, result.copies) == ((3,), lag, ("x7",))
    assert result.conclusive


def test_the_nearer_stage_of_a_pipeline_is_the_cause_despite_a_reset():
    x = switches(0)
    stage = late(x[:, 0], 1)
    y = late(stage, 1)
    stage[[2, 5]] ^= True
    result = fit([x, stage], y)
    assert (result.support, result.lag) == ((7,), 1)


def test_an_input_that_nearly_equals_the_label_stays_an_input():
    x = switches(0, 20_000)
    y = x[:, 0] | x[:, 1:4].all(axis=1)
    result = fit([x, y ^ faults(0.002, 0, 20_000)], y)
    assert (result.support, result.copies, result.conclusive) == ((0, 1, 2, 3), ("x7",), True)


def test_an_input_that_outlasts_the_label_stays_an_input():
    x = switches(0, 12_000, rate=0.03)
    busy = x[:, 1] & x[:, 2] & x[:, 3] | (x[:, 0] & ~np.roll(x[:, 0], -2))  # as a request ends
    result = fit([x[:, 0], busy, x[:, 4:]], x[:, 0] & ~busy)
    assert (result.support, result.lag, result.conclusive) == ((0, 1), 0, True)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_two_rare_inputs_that_each_nearly_equal_the_label(noise):
    x = switches(0, 20_000, 10)
    rare = [x[:, :3].all(axis=1), x[:, 3:6].all(axis=1) & x[:, 6]]
    result = fit([*rare, x[:, 7:]], (rare[0] | rare[1]) ^ faults(noise, 0, 20_000))
    assert (result.support, result.copies, result.conclusive) == ((0, 1), (), True)


@pytest.mark.parametrize("rate", [0.005, 0.1])
@pytest.mark.parametrize(("delay", "width"), [(2, 1), (2, 3), (20, 1)])
def test_a_pulse_after_each_flip_rules_nothing_out(delay, width, rate):
    x = switches(0, 12_000, rate=[rate, rate, 0.005, rate, rate, rate, rate])
    starts = late(np.r_[False, np.diff(x[:, 2])], delay)
    y = x[:, 0] & x[:, 1] | (np.convolve(starts, np.ones(width))[:12_000] > 0)
    result = fit([x], y)
    assert result.support == (0, 1) and "a flip of 'x2'." in " ".join(result.warnings)
    assert {entry.influence_bound for entry in result.evidence} == {1}
    still = ~np.diff(x[:9600, :2], axis=0).any(axis=1)
    assert result.unexplained_changes == np.sum(np.diff(y[:9600]) & still)


@pytest.mark.parametrize("delay", [333, 1500])
def test_a_rare_pulse_long_after_each_flip(delay):
    x = switches(0, 30_000, rate=[0.1, 0.1, 0.005, 0.1, 0.1, 0.1, 0.1])
    result = fit([x], (x[:, 0] & x[:, 1]) ^ late(np.r_[False, np.diff(x[:, 2])], delay))
    assert "a flip of 'x2'." in " ".join(result.warnings) and result.missed_influence == 1


def test_a_pulse_from_a_timer():
    x = switches(0, 30_000, rate=0.1)
    result = fit([x], (x[:, 0] & x[:, 1]) ^ (np.arange(30_000) % 333 == 0))
    assert "keep a beat" in " ".join(result.warnings) and result.missed_influence == 1


def test_a_pulse_on_a_real_label_is_not_taken_for_noise():
    x = switches(1, 8000, rate=0.1)
    y = 2.0 * (x[:, 0] & x[:, 1]) + x[:, 3] + 2 * late(np.r_[0, np.diff(x[:, 2])], 3)
    result = fit([x], y + np.random.default_rng(0).normal(0, 0.1, 8000))
    assert "a flip of 'x2'." in " ".join(result.warnings) and result.missed_influence == 1


def test_short_pulses_with_no_logged_cause_are_counted():
    x = switches(0, 20_000, rate=0.005)
    y = (x[:, 0] ^ x[:, 1]) | faults(0.004, 0, 10_000).repeat(2)
    alone = np.sum(np.diff(y[:16_000]) & ~np.diff(x[:16_000], axis=0).any(axis=1))
    assert f"{alone} of the label's" in " ".join(fit([x], y).warnings)


@pytest.mark.parametrize("seed", range(3))
def test_the_genes_of_a_network(seed):
    rng, states = np.random.default_rng(seed), np.empty((25, 6, 16), bool)
    inputs = [(j + 1 + rng.permutation(15)[:3]) % 16 for j in range(16)]
    states[:, 0] = rng.random((25, 16)) < 0.5
    for t in range(5):
        for j, (a, b, c) in enumerate(inputs):
            states[:, t + 1, j] = (states[:, t, a] & ~states[:, t, b]) ^ states[:, t, c]
    rows, times = states.reshape(-1, 16), np.tile(np.arange(6), 25)
    for j in range(3):
        x = rows.copy()
        x[:, j] = False
        result = fit([x], rows[:, j], times=times)
        assert (result.support, result.lag) == (tuple(sorted(inputs[j])), 1)
        assert result.holdout_accuracy == 1


def test_the_empty_flag_of_a_queue():
    rng, head, tail, rows = np.random.default_rng(0), 0, 0, []
    for push, pop, *data in rng.integers(2, size=(600, 20)):
        rows.append([*(p >> i & 1 for p in (head, tail) for i in range(3)), push, pop, *data])
        head, tail = head + (pop and head < tail), tail + (push and tail < head + 4)
    x = np.array(rows)
    result = fit([x], (x[:, :3] == x[:, 3:6]).all(axis=1))
    assert (result.support, result.holdout_accuracy) == (tuple(range(6)), 1)


def test_the_carry_of_an_adder_whose_inputs_all_change_at_once():
    x = tj.Uniform(20).sample(1000) < 0
    result = fit([x], x[:, :3] @ [1, 2, 4] + x[:, 3:6] @ [1, 2, 4] > 7)
    assert (result.support, result.holdout_accuracy) == (tuple(range(6)), 1)


def test_a_parity_of_four_in_independent_rows():
    x = tj.Uniform(24).sample(300)
    result = tj.fit(x, x[:, [1, 8, 9, 20]].prod(axis=1))
    assert result.terms == {("x1", "x8", "x9", "x20"): 1} and "small sets" in result.notes[0]


def test_a_small_rule_must_hold_on_the_held_out_rows():
    x = tj.Uniform(24).sample(300)
    assert tj.fit(x, np.r_[x[:240, :3].prod(axis=1), x[240:, 5]]).support == ()


def test_no_small_rule_is_found_in_coin_tosses():
    for seed in range(12):
        x = tj.Uniform(13).sample(30 + 10 * seed, seed=seed)
        assert tj.fit(x[:, 1:], x[:, 0]).support == ()


@pytest.mark.parametrize(("scale", "noise"), [(2, 0), (2, 0.1), (300, 5), (2000, 5)])
def test_marks_for_missing_values_do_not_bend_the_terms(scale, noise):
    x = tj.LazyWalk(8, 0.9).sample(4000)
    y = 400 + float(scale) * x[:, 1] * x[:, 4] + np.random.default_rng(0).normal(0, noise, 4000)
    y[[100, 1500, 2900]] = -999
    result = tj.fit(x, y)
    expected = 400 + scale * np.array([1, -1, -1, 1])
    np.testing.assert_allclose(result.function.table, expected, atol=1e-9 + noise / 5)
    assert not result.conclusive and "left out: 3, such as -999" in result.warnings[-1]


def test_a_rare_large_value_that_the_columns_explain_is_kept():
    x = tj.LazyWalk(8, 0.9).sample(20_000)
    y = x[:, 0] + 1000.0 * (x[:, 1:7] < 0).all(axis=1)
    assert tj.fit(x, y).function.table.max() == pytest.approx(1001)


def test_a_column_that_never_decides_the_label_is_only_a_suspect():
    x = switches(0, 20_000)
    result = fit([x], (x[:, 0] ^ x[:, 1]) ^ (faults(0.12, 0, 20_000) & x[:, 2]))
    assert result.support == (0, 1) and "seems to change with 'x2'" in " ".join(result.warnings)


def test_each_column_of_the_support_is_in_a_term_that_is_shown():
    x = tj.LazyWalk(8, 0.9).sample(20_000)
    result = tj.fit(x, 64.0 * (x[:, :5] < 0).all(axis=1) + x[:, 6])
    terms = result.to_dict()["terms"]
    assert len(terms) == 17 and terms[-1] == {"columns": ["x6"], "coefficient": pytest.approx(1)}
    assert "+1  x6\n" in str(result)
