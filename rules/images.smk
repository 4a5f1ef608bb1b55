checkpoint libraries:
    """Under conda, list the versions that jobs compute with. They are part of every key."""
    output:
        flow.output("libraries"),
    log:
        flow.log("libraries"),
    localrule: True
    conda:
        flow.environment
    params:
        launch=flow.launcher,
    shell:
        "{params.launch} {output:q} {log:q} 1"


checkpoint dataset:
    """Draw the demo, or download a named set."""
    output:
        directory(flow.output("dataset")),
    log:
        flow.log("dataset"),
    localrule: True
    conda:
        flow.environment
    params:
        launch=flow.launcher,
    shell:
        "{params.launch} {output:q} {log:q} 1"


checkpoint image_table:
    """In a module, wait for the rule that makes the table of images."""
    input:
        flow.table,
    output:
        touch(flow.path("cache/image_table")),
    localrule: True


# Decode one shard of images: can they be read, and what do they look like?
use rule step as examine with:
    output:
        flow.output("examine"),
    log:
        flow.log("examine"),


# Mark the unreadable images, the copies and the groups.
use rule step as images with:
    output:
        flow.output("images"),
    log:
        flow.log("images"),


# Choose the training and test images of one repeat.
use rule step as split with:
    output:
        flow.output("split"),
    log:
        flow.log("split"),
