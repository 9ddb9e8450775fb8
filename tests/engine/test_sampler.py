import functools
import time

import jax
import numpy as np
import pytest
from engine import unshared
from tiny import tiny_model

from jaxrl_select.engine import decoding, prefixes, scoring
from jaxrl_select.engine.sampler import Request
from jaxrl_select.engine.scheduler import Scheduler
from jaxrl_select.errors import UserError
from jaxrl_select.model.heads import Sampling
from jaxrl_select.train.losses import PolicyLoss

slow = functools.partial(pytest.param, marks=pytest.mark.slow)
families = pytest.mark.parametrize("family", ["llama", "hybrid"])
PLAIN = Sampling()
STOPS = range(0, 96, 12)


def model_of(family, **options):
    return tiny_model(family, **{"slots": 4, "pack_tokens": 64, "head_tokens": 32, **options})


def run(first, length):
    return [first, *np.random.default_rng(first).integers(0, 96, length - 1).tolist()]


def groups(size=4, limit=12):
    """Two prompts under one system prompt, a short one, and one of a single token."""
    prompts = [run(1, 50) + run(10, 20), run(1, 50) + run(11, 33), run(2, 3), [3]]
    return [Request(prompt, limit + j, (i, j)) for i, prompt in enumerate(prompts) for j in range(size)]


def sample(model, requests, sampling=PLAIN, stops=STOPS):
    return model.sampler().generate(requests, sampling, stops)


def assert_same(found, expected):
    assert [c.tokens for c in found] == [c.tokens for c in expected]
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a.logprobs, b.logprobs, atol=1e-4)


def assert_true_to_the_model(model, requests, completions):
    for request, completion in zip(requests, completions, strict=True):
        expected = unshared.logprobs(model, [*request.prompt, *completion.tokens])[len(request.prompt) - 1 :]
        np.testing.assert_allclose(completion.logprobs, expected, atol=1e-4)


def policy_of(logprobs, sampling):
    """Temperature, top-k and top-p by sorting."""
    order = np.argsort(-logprobs)[: sampling.top_k or None]
    mass = np.exp(logprobs[order].astype(float) / (sampling.temperature or 1))
    mass = mass[np.cumsum(mass) - mass < sampling.top_p * mass.sum()]
    return dict(zip(order.tolist(), np.log(mass / mass.sum()), strict=False))


def policy_figures(model, requests, completions, sampling):
    readouts = []
    for request, done in zip(requests, completions, strict=True):
        tokens = [*request.prompt, *done.tokens]
        mask = np.arange(len(tokens)) >= len(request.prompt)
        data = {"advantage": 1.0, "sampled_logprob": done.logprobs, "old_logprob": done.logprobs}
        readouts.append(scoring.Readout.predicting(tokens, mask, **data))
    scored = scoring.read(model.config, model.params, readouts, scoring.LogProbabilities(sampling), model.settings)
    grads, against_sampled = scoring.gradient(
        model.config, model.params, readouts, PolicyLoss(sampling), model.settings
    )
    assert all(np.isfinite(grad).all() for grad in jax.tree.leaves(jax.device_get(grads)))
    for readout in readouts:
        del readout.data["old_logprob"]
    _, against_itself = scoring.gradient(model.config, model.params, readouts, PolicyLoss(sampling), model.settings)
    return scored, against_sampled, against_itself


@pytest.mark.parametrize(
    ("family", "sampling"),
    [
        *((family, rule) for family in ("llama", "hybrid") for rule in (Sampling(0), Sampling(1.3, 0.9, 20))),
        *(slow("llama", rule) for rule in (Sampling(0.7), Sampling(top_p=0.8), Sampling(top_k=5))),
    ],
    ids=str,
)
def test_sampler_reference_and_trainer_agree_on_every_token_s_probability(family, sampling):
    model, requests = model_of(family), groups()
    completions = sample(model, requests, sampling)
    scored, against_sampled, against_itself = policy_figures(model, requests, completions, sampling)
    for request, done, again in zip(requests, completions, scored, strict=True):
        table = unshared.distributions(model, [*request.prompt, *done.tokens[:-1]])[len(request.prompt) - 1 :]
        expected = [policy_of(row, sampling)[token] for row, token in zip(table, done.tokens, strict=True)]
        np.testing.assert_allclose(done.logprobs, expected, atol=1e-4)
        np.testing.assert_allclose(done.logprobs, again, atol=1e-4)
        assert sampling.temperature or done.tokens == table.argmax(axis=-1).tolist()
    count = sum(len(done.tokens) for done in completions)
    assert -against_sampled["loss"] / count == pytest.approx(1, abs=1e-5), "the mean ratio"
    assert against_sampled["clip_fraction"] == 0
    assert against_itself["sampler_gap"] / count < 1e-5


def test_tokens_are_drawn_as_often_as_their_probability_says():
    model, sampling = model_of("llama"), Sampling(top_k=5)
    drawn = [c.tokens[0] for c in sample(model, [Request([3], 1, (i,)) for i in range(1000)], sampling)]
    policy = policy_of(unshared.distributions(model, [3])[0], sampling)
    assert set(drawn) == set(policy)
    for token, logprob in policy.items():
        assert drawn.count(token) / 1000 == pytest.approx(np.exp(logprob), abs=0.05)


@families
def test_a_stop_token_is_kept_and_ends_its_completion(family):
    model, requests = model_of(family), groups()
    whole, stopped = sample(model, requests, stops=()), sample(model, requests)
    assert [len(c.tokens) for c in whole] == [request.max_new_tokens for request in requests]
    assert {c.tokens[-1] in STOPS for c in stopped} == {True, False}
    for a, b in zip(whole, stopped, strict=True):
        end = next((i + 1 for i, token in enumerate(a.tokens) if token in STOPS), None)
        assert b.tokens == a.tokens[:end] and len(b.logprobs) == len(b.tokens)


def test_rollouts_differ_with_any_part_of_their_seed():
    seeds = [(), (0,), (1,), (1, 0), (0, 1), (1, 0, 0), (2**40,), (1,)]
    done = sample(model_of("llama"), [Request(run(1, 9), 12, seed) for seed in seeds], stops=())
    assert len({tuple(c.tokens) for c in done}) == 7 and done[2].tokens == done[7].tokens


@families
@pytest.mark.parametrize(
    "options",
    [
        slow({"slots": 3}),
        {"burst": 5},
        {"cache_gib": 1e-9},
        {"cache_gib": 5e-5},
        slow({"slots": 32, "pack_tokens": 512}),
        slow({"mesh": (8, 1, 1), "slots": 1}),
        slow({"mesh": (2, 2, 2), "slots": 2, "burst": 5}),
    ],
    ids=str,
)
def test_samples_do_not_depend_on_the_engine_s_settings_or_mesh(family, options):
    assert_same(sample(model_of(family, **options), groups()), sample(model_of(family), groups()))


@families
def test_samples_do_not_depend_on_order_or_neighbours(family):
    model, requests = model_of(family), groups()
    expected = sample(model, requests)
    for order in (np.random.default_rng(0).permutation(16), [14, 1, 0, 2, 3], [5]):
        assert_same(sample(model, [requests[i] for i in order]), [expected[i] for i in order])


@families
@pytest.mark.parametrize("burst", [1, slow(5)])
def test_long_completions_outgrow_their_first_buffer_unharmed(family, burst):
    model = model_of(family, burst=burst)
    requests = [Request(run(1, 20), limit, (limit,)) for limit in (31, 32, 33, 64, 1, 65, 2, 3)]
    assert_true_to_the_model(model, requests, sample(model, requests, stops=()))


@families
def test_prompts_that_end_or_fork_at_block_edges_are_read_exactly(family):
    model, trunk, edges = model_of(family), run(1, 66), (1, 2, 3, 4, 31, 32, 33, 34, 63, 64, 65, 66)
    prompts = [trunk[:at] for at in edges] + [trunk[:at] + run(40 + i, 3) for i, at in enumerate(edges)]
    requests = [Request(prompt, 5, (i,)) for i, prompt in enumerate(prompts)]
    assert_true_to_the_model(model, requests, sample(model, requests))


@families
def test_prompts_of_one_token_need_no_prefill(family):
    model, requests = model_of(family), [Request([i], 5, (i,)) for i in range(4)]
    sampler = model.sampler()
    assert_true_to_the_model(model, requests, sampler.generate(requests, PLAIN, STOPS))
    assert sampler.cache.tokens_read == 0


@families
def test_after_an_update_samples_equal_a_fresh_engine_s(family):
    model, updated = model_of(family), model_of(family, seed=1)
    before = sample(model, groups())
    model.params = updated.params
    after = sample(model, groups())
    assert [c.tokens for c in after] != [c.tokens for c in before]
    assert_same(after, sample(updated, groups()))
    assert_true_to_the_model(updated, groups(), after)


@families
def test_a_system_prompt_and_a_group_s_prompt_are_read_once(family):
    sampler = model_of(family).sampler()
    first = sampler.generate(groups(size=8), PLAIN, STOPS)
    assert sampler.cache.tokens_read == 50 + 19 + 32 + 2
    assert_same(sampler.generate(groups(size=8), PLAIN, STOPS), first)
    assert sampler.cache.tokens_read == 50 + 19 + 32 + 2


def test_a_finished_slot_is_refilled_at_once():
    sampler = model_of("llama").sampler()
    sampler.generate([Request(run(1, 9), limit, (i,)) for i, limit in enumerate([30] + [3] * 30)], PLAIN, ())
    assert sampler.steps == 30


@families
@pytest.mark.parametrize(
    "options", [{}, {"burst": 5}, {"cache_gib": 5e-5}, slow({"mesh": (2, 2, 2), "slots": 2, "burst": 5})], ids=str
)
def test_later_turns_read_only_what_is_new_and_equal_a_fresh_sampler_s(family, options):
    sampler, requests = model_of(family, **options).sampler(), groups()
    done = sampler.generate(requests, PLAIN, STOPS)
    for turn in (1, 2):
        read = sampler.cache.tokens_read
        pairs = zip(requests, done, strict=True)
        requests = [Request([*r.prompt, *c.tokens, *run(turn, 7)], 12, (turn, *r.seed)) for r, c in pairs]
        done = sampler.generate(requests, PLAIN, STOPS)
        least = 7 * len({tuple(request.prompt) for request in requests})
        assert (sampler.cache.tokens_read - read == least) == ("cache_gib" not in options)
        assert_same(done, sample(model_of(family), requests))
        assert_true_to_the_model(model_of(family), requests, done)


@families
def test_the_cache_keeps_to_its_size(family):
    sampler = model_of(family, cache_gib=5e-5).sampler()
    sampler.generate(groups(), PLAIN, STOPS)
    alive = {each for prefix in sampler.cache._held.values() for each in prefix.lineage()[1:]}
    assert 0 < sum(array.nbytes for each in alive for array in jax.tree.leaves(each.state)) <= 5e-5 * 2**30


@pytest.mark.slow
@families
def test_bfloat16_samples_stay_near_the_exact_probabilities(family):
    model, requests = model_of(family, dtype="bfloat16"), groups()
    completions = sample(model, requests)
    gaps = []
    for request, done in zip(requests, completions, strict=True):
        exact = unshared.logprobs(model_of(family), [*request.prompt, *done.tokens])[len(request.prompt) - 1 :]
        gaps += np.abs(exact - done.logprobs).tolist()
    assert 1e-4 < np.mean(gaps) < 0.05


@families
@pytest.mark.parametrize("options", [{}, {"burst": 5}, slow({"mesh": (2, 2, 2), "slots": 2, "burst": 5})], ids=str)
def test_a_second_sampler_compiles_nothing_and_spoils_no_buffer(family, options, compiled):
    model = model_of(family, **options)
    sampler = model.sampler()
    sampler.generate(groups(), PLAIN, STOPS)
    held = [model.params, [prefix.state for prefix in sampler.cache._held.values()]]
    before = jax.tree.map(np.array, held)
    compiled.clear()
    sampler.generate(groups(), PLAIN, STOPS)
    sample(model_of(family, seed=1, **options), groups(limit=11))
    assert not compiled
    jax.tree.map(np.testing.assert_array_equal, held, before)


def test_damaged_weights_are_reported_and_not_sampled_from():
    model = model_of("llama")
    model.params["head"]["norm.weight"] *= np.nan
    with pytest.raises(UserError, match="not finite"):
        sample(model, groups())


def test_the_scheduler_gives_each_request_its_own_seat_in_a_lane_with_its_prompt():
    rng, lanes, served = np.random.default_rng(0), {}, []
    scheduler = Scheduler(enumerate(sorted(rng.integers(0, 600, 5000).tolist())), slots=8, seats=4)
    while scheduler:
        for admission in scheduler.admit():
            served.append(admission.request)
            if admission.opens_lane:
                lanes[admission.lane] = admission.prompt
        running = list(scheduler.running.values())
        assert len(running) == 8 or len(served) == 5000
        assert len({(a.lane, a.seat) for a in running}) == len(running) and len(lanes) <= 8
        assert all(lanes[a.lane] == a.prompt and a.seat < 4 for a in running)
        scheduler.release(running[rng.integers(len(running))].slot)
    assert served == list(range(5000))


def bookkeeping_cache(monkeypatch, **options):
    """A cache that does no arithmetic, in which each entry takes 4 bytes."""
    monkeypatch.setattr(prefixes.PrefixCache, "_forward", lambda *_: [None])
    monkeypatch.setattr(prefixes, "_take", lambda *_: np.zeros(1, np.float32))
    return model_of("llama", **options).sampler().cache


def test_the_cache_continues_from_the_longest_prefix_that_it_holds(monkeypatch):
    cache, rng = bookkeeping_cache(monkeypatch, cache_gib=4 * 50 / 2**30), np.random.default_rng(0)
    for _ in range(1000):
        tokens, read = rng.choice(np.array([0, 1, 256], np.int32), rng.integers(0, 7)), cache.tokens_read
        longest = max(at for at in range(len(tokens) + 1) if tokens[:at] in cache)
        assert cache.fill([tokens], [[]])[0].tokens == tokens.tobytes()
        assert cache.tokens_read - read == len(tokens) - longest


def test_cache_time_grows_about_linearly(monkeypatch):
    def seconds(count):
        cache, began = bookkeeping_cache(monkeypatch), time.process_time()
        for i in range(count):
            cache.fill([np.array([7] * 100 + [i, 0], np.int32)], [[]])
        return time.process_time() - began

    assert seconds(5000) < 30 * seconds(500)


@pytest.mark.parametrize("burst", [1, 3])
def test_a_request_draws_only_what_it_allows_by_the_model_s_own_odds(burst):
    model, prompt, allowed = model_of("llama", burst=burst), run(1, 9), [5, 70, 31]
    requests = [Request(prompt, 4, (i,), allowed if i else ()) for i in range(6)]
    free, *held = sample(model, requests, Sampling(20.0), stops=())
    assert_same([free], sample(model, requests[:1], Sampling(20.0), stops=()))
    assert {token for completion in held for token in completion.tokens} == set(allowed)
    odds = np.exp([unshared.logprobs(model, [*prompt, token])[-1] / 20 for token in allowed])
    for completion in held:
        assert np.exp(completion.logprobs[0]) == pytest.approx(
            odds[allowed.index(completion.tokens[0])] / odds.sum(), 1e-4
        )


def test_a_trunk_is_shared_only_where_it_is_long_beside_the_tails():
    def trunks(length, tail, copies=1):
        stems = [np.array(run(1, length) + run(10 + i, tail), np.int32) for i in range(2)]
        return prefixes.find_trunks([*stems, np.array(run(2, 9), np.int32)], [copies] * 3)

    assert trunks(600, 300) == trunks(600, 30, copies=8) == [(0, 600), (0, 600), (2, 9)]
    for length, tail, copies in ((600, 320, 1), (600, 50, 8), (500, 5, 1), (9000, 2100, 1)):
        assert trunks(length, tail, copies) == [(0, length + tail), (1, length + tail), (2, 9)]


@pytest.mark.parametrize(
    ("family", "options"),
    [("llama", {"pad_tokens": 256}), slow("hybrid", {}), slow("hybrid", {"burst": 4, "mesh": (2, 2, 2)})],
)
def test_prompts_on_one_trunk_share_a_lane(family, options, monkeypatch):
    model = model_of(family, **options)
    prompts = [run(k, 60 + k) + run(10 + i, 1 + 11 * i) for k in (1, 2) for i in range(3)] + [run(3, 9)]
    requests = [Request(prompt, 5 + i, (i,)) for i, prompt in enumerate(prompts)]

    def two_turns():
        """Also gives the length of each lane that was read. The second turn continues from the first's states."""
        sampler, advance, lanes = model.sampler(), decoding.advance, set()

        def watched(config, rule, steps, params, slots, *states):
            lanes.update(np.asarray(slots.seating.prompt_length).tolist())
            return advance(config, rule, steps, params, slots, *states)

        with monkeypatch.context() as patch:
            patch.setattr(decoding, "advance", watched)
            first = sampler.generate(requests, PLAIN, STOPS)
        again = [Request([*r.prompt, *c.tokens, 7], 3, r.seed) for r, c in zip(requests, first, strict=True)]
        return again, first + sampler.generate(again, PLAIN, STOPS), lanes - {0}

    _, apart, lanes = two_turns()
    assert len(lanes) == 7
    monkeypatch.setattr(prefixes, "SHORTEST_TRUNK", 32)
    again, together, lanes = two_turns()
    assert lanes == {61, 62, 8}
    assert_same(together, apart)
    assert_true_to_the_model(model, requests + again, together)


@pytest.mark.slow
def test_a_span_just_past_a_rows_length_runs_in_two_parts():
    model = model_of("hybrid")
    sampler, tokens = model.sampler(), run(1, 519)
    (done,) = sampler.generate([Request(tokens, 3)], PLAIN, ())
    assert np.array(tokens[:512], np.int32) in sampler.cache and sampler.cache.tokens_read == 518
    np.testing.assert_allclose(done.logprobs, model.logprobs([tokens + done.tokens])[0][-3:], atol=1e-4)


def test_long_prompts_wait_for_a_lane_rather_than_outgrow_the_memory(monkeypatch):
    requests, held = [Request(run(i, 120), 3, (i, j)) for i in range(5) for j in range(1 + i % 3)], []
    expected, advance = sample(model_of("llama", slots=8), requests), decoding.advance

    def watched(*arguments):
        held.append(sum(array.nbytes for array in jax.tree.leaves(arguments[5])))
        return advance(*arguments)

    monkeypatch.setattr(decoding, "advance", watched)
    lane = 2 * 2 * 2 * 128 * 8 * 4  # layers, keys and values, heads, tokens, their size, bytes
    assert_same(sample(model_of("llama", slots=8, cache_gib=1.25 * lane / 2**30), requests), expected)
    assert max(held) == 2 * lane
