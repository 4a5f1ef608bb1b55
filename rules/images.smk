checkpoint libraries:
    """Under conda, list the versions that jobs compute with. They are part of every key."""
    output:
        flow.writes("libraries", ".json"),
    log:
        flow.log,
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
        directory(flow.writes("dataset", "")),
    log:
        flow.log,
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


# Decode one shard of image files: each one's size, pixel hash and thumbnail, and a large one's small versions.
use rule step as examine with:
    output:
        flow.writes("examine"),
    group:
        "examine"
    resources:
        **flow.needs(pixel_seconds=0.003),


# Mark the unreadable images, the copies and the groups.
use rule step as images with:
    input:
        flow.reads("examine"),
    output:
        flow.writes("images"),
    resources:
        **flow.needs(mb=1000, mb_an_image=0.003, most_mb=float("inf"), most_images=2000),


# Choose the training and test images of one repeat.
use rule step as split with:
    input:
        flow.reads("images"),
    output:
        flow.writes("split"),
    group:
        flow.group("run")
    threads: 1
    resources:
        **flow.needs(seconds_an_image=0.00005),


checkpoint used_images:
    """If splits leave images out, list those that they use. Only those get features."""
    input:
        flow.reads("split"),
    output:
        flow.writes("used_images", ".json"),
    log:
        flow.log,
    localrule: True
    conda:
        flow.environment
    params:
        launch=flow.launcher,
    shell:
        "{params.launch} {output:q} {log:q} 1"
