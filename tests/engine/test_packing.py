import collections
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxrl_select.engine import packing
from jaxrl_select.engine.settings import bucket
from jaxrl_select.model.state import BLOCK

EDGES = [0, 1, 2, 3, 31, 32, 33, 63, 64, 65]
aligns = pytest.mark.parametrize("align", [1, BLOCK])


def packed(sequences, rows=1, tokens=64, align=1):
    return packing.pack([np.array(s, np.int32) for s in sequences], rows=rows, tokens=tokens, align=align)


def walk(packs):
    for pack in packs:
        yield pack
        yield from walk(pack.children)


def tokens_run(packs):
    return sum(int(pack.segments.real.sum()) for pack in walk(packs))


def depth(packs):
    return max((1 + depth(pack.children) for pack in packs), default=0)


def recurrent_histories(segments, row):
    """The places in the row that each block's recurrent state has seen before it, going by the registers."""
    held, histories = {0: []}, []
    for block, (read, write) in enumerate(zip(segments.reads[row], segments.writes[row], strict=True)):
        assert 0 <= write < segments.registers
        histories.append(held[read])
        held[write] = held[read] + [at for at in range(block * BLOCK, (block + 1) * BLOCK) if segments.real[row, at]]
    return histories, held[write]


def check_row(sequences, pack, row, past, align):
    """Every token sees its ancestors and nothing else. Returns the positions that the row covers."""
    segments, covered, used = pack.segments, [], set()
    index = np.arange(segments.tokens.shape[1])
    visible = (index <= index[:, None]) & (index[:, None] < segments.ends[row])
    histories, last = recurrent_histories(segments, row)
    for member, start, path in pack.places[row]:
        assert sequences[member][:start] == past and segments.start[row] == start
        assert segments.tokens[row, path].tolist() == sequences[member][start : start + len(path)]
        assert segments.positions[row, path].tolist() == list(range(start, start + len(path)))
        ancestors = np.zeros_like(visible[path])
        ancestors[:, path] = np.tri(len(path), dtype=bool)
        assert (visible[path] == ancestors).all()
        for i in range(0, len(path), BLOCK) if align == BLOCK else ():
            assert path[i] % BLOCK == 0 and histories[path[i] // BLOCK] == path[:i].tolist()
            assert segments.parents[row, path[i] // BLOCK] == (path[i - 1] // BLOCK if i else -1)
        covered += [(member, start + i) for i in range(len(path))]
        used.update(path.tolist())
    assert used == set(np.flatnonzero(segments.real[row]).tolist())
    if any(child.places[row] for child in pack.children):
        assert last == list(range(len(used))), "a row that hands its state down must not fork"
    return covered


def check(sequences, rows=1, tokens=64, align=1):
    covered = collections.Counter()

    def visit(packs, row, past):
        for pack in packs:
            assert pack.segments.tokens.shape[0] == rows
            covered.update(check_row(sequences, pack, row, past, align))
            visit(pack.children, row, past + pack.segments.tokens[row, pack.segments.real[row]].tolist())

    packs = packed(sequences, rows, tokens, align)
    for row in range(rows):
        visit(packs, row, [])
    assert covered == {(i, at): 1 for i, sequence in enumerate(sequences) for at in range(len(sequence))}
    return packs


@st.composite
def forests(draw):
    rng, sequences = np.random.default_rng(draw(st.integers(0, 99))), [[]]
    for _ in range(draw(st.integers(1, 12))):
        parent = sequences[draw(st.integers(0, len(sequences) - 1))]
        kept = draw(st.sampled_from([len(parent), *EDGES]))
        sequences.append(parent[:kept] + rng.choice([0, 1, 256, 257], draw(st.sampled_from(EDGES))).tolist())
    return sequences[1:]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(forests(), st.sampled_from([1, 2, 8]), st.sampled_from([1, 64, 128, 4096]), st.sampled_from([1, BLOCK]))
def test_every_position_is_covered_once_and_sees_exactly_its_ancestors(sequences, rows, tokens, align):
    check(sequences, rows, tokens, align)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(forests())
def test_a_forest_that_fits_a_row_runs_each_distinct_prefix_once(sequences):
    prefixes = {tuple(sequence[: i + 1]) for sequence in sequences for i in range(len(sequence))}
    assert tokens_run(packed(sequences, tokens=4096)) == len(prefixes)


@aligns
@pytest.mark.parametrize("tokens", [64, 4096])
def test_a_system_prompt_and_its_questions_run_once_however_many_answers_follow(align, tokens):
    sequences = [[1] * 96 + [q] * 64 + [a] * 32 for q in range(3) for a in range(8)]
    packs = check(sequences, tokens=tokens, align=align)
    assert tokens_run(packs) == 96 + 3 * 64 + 24 * 32
    assert depth(packs) == (3 if tokens == 64 else 1)


@aligns
@pytest.mark.parametrize("length", [5, 40, 200])
def test_duplicates_run_once(align, length):
    assert tokens_run(check([list(range(length))] * 5, align=align)) == length


@aligns
def test_a_sequence_that_begins_another_adds_nothing(align):
    assert tokens_run(check([list(range(100)), list(range(64))], tokens=128, align=align)) == 100


@pytest.mark.parametrize("sequences", [[], [[]], [[], []]])
def test_no_tokens_make_no_packs(sequences):
    assert packed(sequences) == packed(sequences, rows=8) == []


@aligns
def test_devices_without_a_sequence_get_rows_of_padding(align):
    (pack,) = check([[1, 2, 3], [4, 5, 6]], rows=8, align=align)
    assert sorted(pack.segments.real.sum(axis=1)) == [0] * 6 + [3, 3]


def test_rows_are_no_longer_than_asked_unless_one_segment_is():
    lengths = [pack.segments.tokens.shape[1] for pack in check([[i] * 20 for i in range(20)] + [[50] * 128])]
    assert sorted(lengths)[-2:] == [64, 128]


def test_registers_grow_with_the_depth_of_a_tree_and_not_its_width():
    (wide,) = check([[0] * BLOCK + [i] * 2 * BLOCK for i in range(20)], tokens=4096, align=BLOCK)
    (deep,) = check([[0] * BLOCK * i + [1] for i in range(7)], tokens=4096, align=BLOCK)
    assert wide.segments.writes.max() == 1
    assert (wide.segments.registers, deep.segments.registers) == (4, 8)


@aligns
def test_a_tree_that_forks_at_every_token_does_not_get_a_level_for_each(align):
    sequences = [[0] * i + [1] * 60 for i in range(1200)]
    packs = packed(sequences, align=align)
    assert depth(packs) <= 1200 // packing.WORTH_A_PASS + 2
    assert tokens_run(packs) < 1200 * (60 + packing.WORTH_A_PASS)
    check(sequences[:150], rows=2, align=align)


def test_packing_time_grows_about_linearly():
    def seconds(count):
        rng = np.random.default_rng(0)
        sequences = [np.r_[[7] * 100, [i // 8] * 50, rng.integers(0, 999, 30)].astype(np.int32) for i in range(count)]
        began = time.process_time()
        packing.pack(sequences, rows=2, tokens=512, align=1)
        return time.process_time() - began

    assert seconds(5000) < 30 * seconds(500)


def test_buckets_are_few_and_waste_at_most_a_half():
    sizes = {size: bucket(size, 32) for size in range(1, 4097)}
    assert all(size <= rounded <= max(size + 31, 1.5 * size) and rounded % 32 == 0 for size, rounded in sizes.items())
    assert len(set(sizes.values())) <= 14
