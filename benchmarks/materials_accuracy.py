"""Classes against scikit-learn's, on known truth: `python benchmarks/materials_accuracy.py [DRAWS]`.

It needs the measured data in ../shared. Each draw labels boxes at random, from seeds that no setting was chosen on.
"""

import logging
import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from materials_support import boxes, china, manuscript, peers, samson

from bandrig import segment
from bandrig.analysis.materials import label_pixels, train_classifier
from support import SHARED_DATA

FIRST_SEED = 2000
TESTED = 10_000


def scenes():
    cube, truth, pure = china(0.05)
    yield "Samson", *samson(SHARED_DATA / "cubes")
    yield "Manuscript", *manuscript(SHARED_DATA / "cubes")
    yield "Chinaware with noise of 0.05", cube.data, truth, pure


def labels_of(data, labels):
    return label_pixels(data, train_classifier(data, labels)).labels


def against_peers(draws):
    print("| Scene | `classify`, % right | Best peer | Draws won | `segment`, ARI | k-means | Gaussian mixture |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, data, truth, pure in scenes():
        x, y, right = data.reshape(len(data), -1).T.astype(float), truth.ravel(), []
        tested = np.random.default_rng(0).permutation(np.flatnonzero(pure))[:TESTED]
        for seed in range(FIRST_SEED, FIRST_SEED + draws):
            labels = boxes(truth, pure, 3, 5, seed)
            known = labels.ravel() > 0
            unseen = tested[~known[tested]]
            found = [labels_of(data, labels).ravel()[unseen]]
            found += [peer.fit(x[known], y[known]).predict(x[unseen]) for peer in peers().values()]
            right.append(100 * (np.array(found) == y[unseen]).mean(axis=1))
        ours, *theirs = np.transpose(right)
        best = int(np.mean(theirs, axis=1).argmax())
        # The peers are told how many classes there are, and `segment` is not.
        clusters = [segment(data).labels.ravel()[tested]]
        clusters += [peer(int(y.max()), random_state=0).fit_predict(x[tested]) for peer in (KMeans, GaussianMixture)]
        indices = " | ".join(f"{adjusted_rand_score(y[tested], each):.2f}" for each in clusters)
        peer, won = f"{theirs[best].mean():.2f}, {list(peers())[best]}", (ours >= theirs[best]).sum()
        print(f"| {name} | {ours.mean():.2f} | {peer} | {won} of {draws} | {indices} |", flush=True)


def one_box_an_enamel(draws):
    cube, truth, pure = china()
    worst, refused = [], []
    for seed in range(FIRST_SEED, FIRST_SEED + draws):
        labels = boxes(truth, pure, 1, 9, seed)
        found = labels_of(cube, labels)
        worst.append(min(np.mean(found[pure & (truth == n)] == n) for n in range(1, 11)))
        refused += [np.mean(labels_of(cube, labels * (labels != n))[pure & (truth == n)] == 0) for n in range(1, 11)]
    print(
        f"\nOne box an enamel: the worst class is {np.mean(worst):.2%} right on average, and at least {min(worst):.2%}."
    )
    print(
        f"An enamel that is left out: {np.mean(refused):.1%} none of these on average, and at least {min(refused):.1%}."
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    count = int(sys.argv[1]) if sys.argv[1:] else 20
    against_peers(count)
    one_box_an_enamel(count)
