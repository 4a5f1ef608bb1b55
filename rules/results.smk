# Fit the classifier.
use rule step as training with:
    output:
        flow.output("training"),
    log:
        flow.log("training"),


# Learn how the language models' scores point to a class.
use rule step as calibration with:
    output:
        flow.output("calibration"),
    log:
        flow.log("calibration"),


# Score the test images.
use rule step as prediction with:
    output:
        flow.output("prediction"),
    log:
        flow.log("prediction"),


# What a model keeps of its training images for `pictolex search`.
use rule step as search_index with:
    output:
        flow.output("search_index"),
    log:
        flow.log("search_index"),


# All the splits in one table.
use rule step as all_splits with:
    output:
        flow.output("all_splits"),
    log:
        flow.log("all_splits"),


# All the predictions in one table.
use rule step as all_predictions with:
    output:
        flow.output("all_predictions"),
    log:
        flow.log("all_predictions"),


# The accuracy of every run.
use rule step as scores with:
    output:
        flow.output("scores"),
    log:
        flow.log("scores"),


# One page on the whole study.
use rule step as report with:
    output:
        flow.output("report"),
    log:
        flow.log("report"),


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
