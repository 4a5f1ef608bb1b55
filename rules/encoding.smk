# Cluster windows of words into pouches.
use rule step as pouch_vocabulary with:
    input:
        flow.reads(*WORDS),
    output:
        flow.writes("pouch_vocabulary"),
    group:
        flow.group("run")
    resources:
        **flow.needs(seconds_an_image=0, most_images=2000),


# Weigh words by their rarity.
use rule step as idf with:
    input:
        flow.reads(*WORDS),
    output:
        flow.writes("idf"),
    group:
        flow.group("run")


# The mean and spread of the images' embeddings or peaks.
use rule step as scaling with:
    input:
        flow.reads(*REGIONS, "pca", "vocabulary", "telling_words"),
    output:
        flow.writes("scaling"),
    group:
        flow.group("run")


# Each image's vectors.
use rule step as encoding with:
    input:
        flow.reads(*WORDS, "pouch_vocabulary", "idf", "scaling"),
    output:
        flow.writes("encoding"),
    group:
        flow.group("run")


# Draw a random reading axis.
use rule step as axis with:
    input:
        flow.reads("split"),
    output:
        flow.writes("axis"),
    group:
        flow.group("run")


# Each image's words in reading order.
use rule step as sentences with:
    input:
        flow.reads(*WORDS, "axis"),
    output:
        flow.writes("sentences"),
    group:
        flow.group("run")
