import numpy as np
import pytest
from scipy import stats

from swayrec.evaluation.comparison import Comparison
from swayrec.evaluation.findings import Findings
from swayrec.evaluation.outcomes import Outcomes
from swayrec.evaluation.report import render
from swayrec.evaluation.slices import Slice
from swayrec.evaluation.statistics import holm, interval, mcnemar
from swayrec.evaluation.sums import WHOLE, Sums
from swayrec.evaluation.tables import comparisons_table, metrics_table
from swayrec.evaluation.terminal import as_text


def sums_of(ranks, group=None, slices=()):
    """ranks [rows, methods], at one k"""
    ranks = np.array(ranks)[:, :, None]
    group = np.arange(len(ranks)) if group is None else group
    everything = Slice("all", ["all"], np.zeros(len(ranks), int))
    shown = np.zeros((ranks.shape[1], 1, 1), np.uint8)
    return Sums.of(
        [
            Outcomes(
                group,
                ranks,
                np.full(ranks.shape, 0.5),
                np.zeros((*ranks.shape, 2)),
                shown,
                [everything, *slices],
                None,
                {},
            )
        ]
    )


def findings_of(sums, methods=("ctx_infl", "avg")):
    comparison, by_kind = Comparison({"tensor": list(methods)}, [3], 3), {"logged": sums}
    tables = {
        "metrics": metrics_table(by_kind, comparison, [8], 0.95),
        "comparisons": comparisons_table(by_kind, comparison, 0.95),
    }
    return Findings(comparison, "some choices", 0.95, tables)


def test_metrics_of_known_ranks():
    row = findings_of(sums_of([[1, 0], [2, 0], [3, 0], [0, 1]])).rows("metrics", method="ctx_infl")[0]
    assert (row["choices"], row["recall"], row["worst_off"]) == (4, 0.75, 0.5)
    assert row["ndcg"] == pytest.approx((1 + 1 / np.log2(3) + 1 / 2) / 4)
    assert row["mrr"] == pytest.approx((1 + 1 / 2 + 1 / 3) / 4)


def test_chunks_add_up_to_the_whole():
    random = np.random.default_rng(0)
    ranks, group = random.integers(0, 3, (200, 2)), np.repeat(np.arange(40), 5)
    whole, parts = sums_of(ranks, group), sums_of(ranks[:50], group[:50]) + sums_of(ranks[50:], group[50:])
    assert parts.moments[WHOLE] == pytest.approx(whole.moments[WHOLE])
    assert np.array_equal(parts.group_products, whole.group_products)
    assert np.array_equal(parts.both_hit, whole.both_hit)


@pytest.mark.parametrize("hits", [0, 30, 500, 1000])
def test_with_one_choice_a_group_the_interval_is_wilsons(hits):
    _, low, high = interval(sums_of((np.arange(1000) < hits)[:, None] * 1).moments[WHOLE], 0.95)
    wilson = stats.binomtest(hits, 1000).proportion_ci(method="wilson")
    assert (low.flat[0], high.flat[0]) == pytest.approx(wilson, abs=1e-4)


def test_intervals_and_tests_hold_their_level_when_a_groups_choices_go_together():
    random, covered, found, found_by_rows = np.random.default_rng(1), 0, 0, 0
    group = np.repeat(np.arange(60), 40)
    for _ in range(200):
        chances = random.beta(1, 1, (60, 2))[group]  # both methods have a recall of 0.5
        findings = findings_of(sums_of(1 * (random.random(chances.shape) < chances), group))
        row, pair = findings.rows("metrics")[0], findings.rows("comparisons")[0]
        covered += row["recall_low"] <= 0.5 <= row["recall_high"]
        found += pair["significant"]
        found_by_rows += pair["p_value"] < 0.05
    assert 182 <= covered <= 198
    assert found <= 16
    assert found_by_rows > 80


def test_mcnemar():
    statistic, p_value = mcnemar(np.array([121, 0]), np.array([59, 0]))
    assert statistic == pytest.approx([61**2 / 180, 0])
    assert p_value == pytest.approx([stats.binomtest(59, 180).pvalue, 1])


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.005, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.6])


@pytest.mark.parametrize(
    ("wins", "losses", "expected"),
    [
        (5, 40, "avg won, with a Recall@3 of 50.00% on 100 held-out choices: 35.00 points ahead of ctx_infl, "
         "a lead that is significant (adjusted p < 0.001)."),
        (12, 10, "The simplest of them is avg. The highest is ctx_infl, with a Recall@3 of 22.00%"),
        (7, 7, "No method won: ctx_infl and avg tie"),
    ],
)  # fmt: skip
def test_the_verdict(wins, losses, expected):
    ranks = [[1, 0]] * wins + [[0, 1]] * losses + [[2, 2]] * 10 + [[0, 0]] * (90 - wins - losses)
    assert expected in findings_of(sums_of(ranks)).verdict


def test_p_values_are_adjusted_for_every_pair_that_differs():
    ranks = [[0, 1, 0, 1]] * 7 + [[1, 1, 0, 1]] + [[0, 0, 0, 0]] * 20
    findings = findings_of(sums_of(ranks), ["avg", "ctx_infl", "lm", "infl"])
    for method in ("ctx_infl", "infl"):
        against = {row["other_method"]: row for row in findings.rows("comparisons", method=method)}
        assert (against["lm"]["p_value"], against["lm"]["p_adjusted"]) == pytest.approx(
            (2 / 256, 3 * 2 / 256)
        )
        assert against["avg"]["p_adjusted"] == pytest.approx(2 * 2 / 128)
    assert findings.verdict.startswith("No method won: ctx_infl and infl tie")
    assert "The simplest of them is infl." in findings.verdict
    assert "The same figures as ctx_infl: infl." in as_text(findings)


def test_labels_stay_text_in_the_report():
    label = '"><script>{{ 7 * 7 }}</script>'
    html = render(findings_of(sums_of([[1, 0]] * 3, slices=[Slice(label, [label], np.zeros(3, int))])))
    assert "&#34;&gt;&lt;script&gt;{{ 7 * 7 }}&lt;/script&gt;" in html
    assert not any(fetching in html for fetching in ("<script", "http", "src=", "url("))
