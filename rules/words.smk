# Build a network's graph from its weights, which planning has fetched.
use rule step as network with:
    output:
        flow.writes("network"),
    threads: 1


# Keep the source of the user's function.
use rule step as function with:
    output:
        flow.writes("function"),
    threads: 1


# Read the user's file of features.
use rule step as vectors with:
    output:
        flow.writes("vectors"),
    threads: 1


# The regions and descriptors of one shard of image files.
use rule step as features with:
    input:
        flow.reads("network", "function", "vectors"),
    output:
        flow.writes("features"),
    group:
        "features"
    resources:
        **flow.needs(pixel_seconds=0.25),


# Mark the redundant regions.
use rule step as distinct_regions with:
    input:
        flow.reads("split", "features"),
    output:
        flow.writes("distinct_regions"),
    group:
        flow.group(None)


# Draw descriptors from the training images.
use rule step as sample with:
    input:
        flow.reads("split", "features"),
    output:
        flow.writes("sample"),
    group:
        flow.group("run")
    resources:
        **flow.needs(seconds_an_image=0, most_images=1000),


# The sample's principal components.
use rule step as pca with:
    input:
        flow.reads("split", "sample"),
    output:
        flow.writes("pca"),
    group:
        flow.group("run")
    resources:
        **flow.needs(seconds_an_image=0),


# Cluster the sample into words.
use rule step as vocabulary with:
    input:
        flow.reads("split", "sample", "pca"),
    output:
        flow.writes("vocabulary"),
    group:
        flow.group("run")
    resources:
        **flow.needs(mb=2500, mb_an_image=0, seconds_an_image=0, fitting_seconds=0.01, most_images=2000),


# Each region's word.
use rule step as words with:
    input:
        flow.reads("split", "features", "pca", "vocabulary"),
    output:
        flow.writes("words"),
    group:
        flow.group("run")


# Fit pLSA, and decide which words are noise.
use rule step as topics with:
    input:
        flow.reads(*REGIONS, "pca", "vocabulary", "words"),
    output:
        flow.writes("topics"),
    group:
        flow.group("run")
    resources:
        **flow.needs(mb_an_image=0.2, most_mb=4000, seconds_an_image=0.002),


# Mark the regions with noisy words.
use rule step as telling_words with:
    input:
        flow.reads("split", "vocabulary", "words", "topics"),
    output:
        flow.writes("telling_words"),
    group:
        flow.group("run")
