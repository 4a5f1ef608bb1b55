# Fit the classifier. On many images it needs so much memory that it runs alone.
use rule step as training with:
    input:
        flow.reads(*ENCODED, "vocabulary", "topics"),
    output:
        flow.writes("training"),
    group:
        flow.group("run")
    threads: flow.threads(alone_above=5000)
    resources:
        **flow.needs(mb_an_image=1, most_mb=8000, fitting_seconds=0.015, most_images=20_000),


# Learn how the language models' scores point to a class.
use rule step as calibration with:
    input:
        flow.reads(*ENCODED, "vocabulary", "topics"),
    output:
        flow.writes("calibration"),
    group:
        flow.group("run")
    threads: flow.threads(alone_above=5000)
    resources:
        **flow.needs(mb_an_image=1, most_mb=8000, fitting_seconds=0.015, most_images=20_000),


# Score the test images. On many images, a last job joins the spans.
use rule step as prediction with:
    input:
        flow.reads(*ENCODED, "training", "calibration", "prediction"),
    output:
        flow.writes("prediction"),
    group:
        flow.group("run")


# What a model keeps of its training images for `pictolex search`.
use rule step as search_index with:
    input:
        flow.reads(*ENCODED, "training", "calibration", "search_index"),
    output:
        flow.writes("search_index"),
    group:
        flow.group("run")
    threads: 1


# The patches that a model keeps for `pictolex words`, from any rule before the classifier's.
use rule step as word_examples with:
    output:
        flow.writes("word_examples"),
    group:
        flow.group("run")


# How a model tells that an image is like none of its classes.
use rule step as novelty with:
    input:
        flow.reads(*ENCODED),
    output:
        flow.writes("novelty"),
    group:
        flow.group("run")


# Which of a network's patches show each keyword.
use rule step as locator with:
    input:
        flow.reads("split", "features", "pca"),
    output:
        flow.writes("locator"),
    group:
        flow.group("run")


# Some test images, each divided among its keywords, from all of a run's tables.
use rule step as divided with:
    output:
        flow.writes("divided"),
    group:
        flow.group("run")


# Rank every image by how likely its label is, from fits that did not see it.
use rule step as suspects with:
    input:
        flow.reads(*ENCODED, "images", "vocabulary", "topics"),
    output:
        flow.writes("suspects"),
    group:
        flow.group("run")
    resources:
        **flow.needs(mb_an_image=1, most_mb=8000, fitting_seconds=0.075, most_images=20_000),


# The likeliest mistakes, with their pictures.
use rule step as suspects_page with:
    input:
        flow.reads("suspects"),
    output:
        flow.writes("suspects_page", ".html"),
    group:
        flow.group("run")


# Label one shard of the study's new images, from all of a model's tables.
use rule step as label with:
    output:
        flow.writes("label"),
    group:
        "label"
    resources:
        **flow.needs(mb=2000, pixel_seconds=0.25),


# A method's labels in one table.
use rule step as all_labels with:
    input:
        flow.reads("label"),
    output:
        flow.writes("all_labels"),
    threads: 1
    resources:
        **flow.needs(seconds_an_image=0.00005),


# All the splits in one table.
use rule step as all_splits with:
    input:
        flow.reads("split"),
    output:
        flow.writes("all_splits"),
    group:
        "results"
    threads: 1
    resources:
        **flow.needs(seconds_an_image=0.00005),


# All the predictions in one table.
use rule step as all_predictions with:
    input:
        flow.reads("split", "training", "prediction"),
    output:
        flow.writes("all_predictions"),
    group:
        "results"
    threads: 1
    resources:
        **flow.needs(seconds_an_image=0.00005),


# The metrics of every run.
use rule step as scores with:
    input:
        flow.reads("split", "training", "prediction"),
    output:
        flow.writes("scores"),
    group:
        "results"
    threads: 1
    resources:
        **flow.needs(seconds_an_image=0.00005),


# One page on the whole study, with its charts and tables as files, from the results of every rule above.
use rule step as report with:
    output:
        flow.writes("report"),
    group:
        "results"
    resources:
        **flow.needs(seconds_an_image=0.00005),


rule publish:
    """Give the results their readable names. Runs every time."""
    input:
        flow.target("publish", checkpoints),
    output:
        [flow.path(name) for name in RESULTS],
        stamp=temp(flow.stamp("publish")),
    log:
        flow.path("cache/logs/publish.log"),
    localrule: True
    conda:
        flow.environment
    params:
        launch=flow.launcher,
    shell:
        "{params.launch} {output.stamp:q} {log:q} 1"


use rule publish as publish_models with:
    input:
        flow.target("publish_models", checkpoints),
    output:
        stamp=temp(flow.stamp("publish_models")),
    log:
        flow.path("cache/logs/publish_models.log"),
    localrule: True


use rule publish as publish_audit with:
    input:
        flow.target("publish_audit", checkpoints),
    output:
        stamp=temp(flow.stamp("publish_audit")),
    log:
        flow.path("cache/logs/publish_audit.log"),
    localrule: True


use rule publish as publish_labels with:
    input:
        flow.target("publish_labels", checkpoints),
    output:
        stamp=temp(flow.stamp("publish_labels")),
    log:
        flow.path("cache/logs/publish_labels.log"),
    localrule: True
