"""The exact posterior at a given kernel matrix, by Hamiltonian Monte Carlo in dense algebra."""

import numpy as np
from scipy import special


def logit(eta, counts):
    """Return the log-likelihood of each chain, and its slope; `eta` is (n, 1, chains)."""
    fail, succeed = counts[:, :1, None], counts[:, 1:, None]
    value = succeed * eta - (fail + succeed) * np.logaddexp(0, eta)
    return value.sum(axis=(0, 1)), succeed - (fail + succeed) * special.expit(eta)


def probit(eta, counts):
    sign = 2 * counts[:, 1:, None] - 1
    logs = special.log_ndtr(sign * eta)
    return logs.sum(axis=(0, 1)), sign * np.exp(-(eta**2) / 2 - logs) / np.sqrt(2 * np.pi)


def softmax(eta, counts):
    logs = special.log_softmax(eta, axis=1)
    return np.einsum("ikc,ik->c", logs, counts), counts[..., None] - np.exp(logs)


LIKELIHOODS = {"logit": logit, "probit": probit, "softmax": softmax}
INVERSES = {"logit": special.expit, "probit": special.ndtr}
INVERSES["softmax"] = lambda eta: special.softmax(eta, axis=1)


def probabilities(root, new_root, counts, link, rounds=150, chains=40, leaps=12, seed=0):
    """Draw the probabilities at `new_root`, (m, functions, draws), for eta = alpha + `root` v.

    v is standard normal. alpha is flat; for softmax its idle common level gets a normal prior.
    """
    rng, q = np.random.default_rng(seed), counts.shape[1] if link == "softmax" else 1
    _, sizes, turn = np.linalg.svd(root, full_matrices=False)
    turn = turn[sizes > 1e-5].T
    X, new = (np.column_stack([np.ones(len(r)), r @ turn]) for r in (root, new_root))

    def density(b):
        value, slope = LIKELIHOODS[link](np.tensordot(X, b, 1), counts)
        pull = b.copy()
        pull[0] = b[0].mean(axis=0) * (q > 1) / 100
        return value - (pull * b).sum(axis=(0, 1)) / 2, np.tensordot(X.T, slope, 1) - pull

    prior = np.diag(np.arange(X.shape[1]) > 0)
    shape = np.linalg.inv(np.linalg.cholesky(X.T * counts.sum(axis=1) @ X / 10 + prior)).T
    b, step, kept = np.zeros((X.shape[1], q, chains)), 0.2, []
    warm = rounds // 3
    for done in range(rounds):
        value, slope = density(b)
        speed, moved, size = rng.normal(size=b.shape), b, step * rng.uniform(0.3, 1.3, chains)
        energy = (speed**2).sum(axis=(0, 1)) / 2 - value
        with np.errstate(all="ignore"):  # a path that diverges is rejected
            for _ in range(leaps):
                speed = speed + size / 2 * np.tensordot(shape.T, slope, 1)
                moved = moved + size * np.tensordot(shape, speed, 1)
                value, slope = density(moved)
                speed = speed + size / 2 * np.tensordot(shape.T, slope, 1)
            taken = np.log(rng.random(chains)) < energy + value - (speed**2).sum(axis=(0, 1)) / 2
        b = np.where(taken, moved, b)
        kept.append(b)
        if done < warm:
            step *= np.exp(taken.mean() - 0.8)
        if done in (warm // 4, warm // 2, 3 * warm // 4):
            recent = np.concatenate(kept[done // 2 :], axis=2)
            recent = (recent - recent.mean(axis=2, keepdims=True)).reshape(len(b), -1)
            spread = recent @ recent.T / recent.shape[1]
            shape, step = np.linalg.cholesky(spread + 0.1 * shape @ shape.T), 0.2
    return INVERSES[link](np.tensordot(new, np.concatenate(kept[warm:], axis=2), 1))
