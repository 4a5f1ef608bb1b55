from pictolex.workflow.results import RESULTS

# What a stage may read of the stages before it. Which of these exist depends on the method.
REGIONS = ("split", "features", "distinct_regions")
WORDS = (*REGIONS, "pca", "vocabulary", "words", "topics", "telling_words")
ENCODED = ("split", "encoding", "sentences")


wildcard_constraints:
    key="[0-9a-f]{20}",


# A cluster gets the jobs of one `group` together, since most take less time than a queue does.
rule step:
    """What the rules that follow have in common. Nothing asks for its own output."""
    input:
        flow.reads(),
    output:
        flow.writes("step"),
    log:
        flow.log,
    conda:
        flow.environment
    threads: flow.threads()
    priority: flow.priority
    resources:
        **flow.needs(),
    params:
        launch=flow.launcher,
    shell:
        "{params.launch} {output:q} {log:q} {threads}"
