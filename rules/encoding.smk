# Cluster windows of words into pouches.
use rule step as pouch_vocabulary with:
    output:
        flow.output("pouch_vocabulary"),
    log:
        flow.log("pouch_vocabulary"),


# Weigh words by their rarity.
use rule step as idf with:
    output:
        flow.output("idf"),
    log:
        flow.log("idf"),


# Each image's vectors.
use rule step as encoding with:
    output:
        flow.output("encoding"),
    log:
        flow.log("encoding"),


# Draw a random reading axis.
use rule step as axis with:
    output:
        flow.output("axis"),
    log:
        flow.log("axis"),


# Each image's words in reading order.
use rule step as sentences with:
    output:
        flow.output("sentences"),
    log:
        flow.log("sentences"),
