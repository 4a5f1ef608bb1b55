# Regions and descriptors of one shard of images.
use rule step as features with:
    output:
        flow.output("features"),
    log:
        flow.log("features"),


# Mark the redundant regions.
use rule step as distinct_regions with:
    output:
        flow.output("distinct_regions"),
    log:
        flow.log("distinct_regions"),


# Draw descriptors from the training images.
use rule step as sample with:
    output:
        flow.output("sample"),
    log:
        flow.log("sample"),


# The sample's principal components.
use rule step as pca with:
    output:
        flow.output("pca"),
    log:
        flow.log("pca"),


# Cluster the sample into words.
use rule step as vocabulary with:
    output:
        flow.output("vocabulary"),
    log:
        flow.log("vocabulary"),


# Each region's word.
use rule step as words with:
    output:
        flow.output("words"),
    log:
        flow.log("words"),


# Fit pLSA, and decide which words are noise.
use rule step as topics with:
    output:
        flow.output("topics"),
    log:
        flow.log("topics"),


# Mark the regions with noisy words.
use rule step as telling_words with:
    output:
        flow.output("telling_words"),
    log:
        flow.log("telling_words"),
