"""pictolex: classify images by their visual words and how those words are arranged.

Each job's result is OUT/cache/RULE/KEY.parquet, where KEY is a hash of its settings, inputs and
code. The planner works out the keys. `flow.reads` names the rules whose results a rule may read,
and asks the planner which of them one key needs.
"""

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# In a checkout, the code beside this file is the code that runs.
HOME = Path(workflow.snakefile).parent
if HOME.joinpath("workflow_scripts").is_dir():
    sys.path.insert(0, str(HOME.joinpath("workflow_scripts")))

from pictolex.workflow.flow import Flow

flow = Flow(workflow, config)


onstart:
    flow.start()


rule all:
    """Compare the study's methods: the result tables and the report."""
    default_target: flow.snakemake.is_main
    input:
        flow.stamp("publish"),


rule models:
    """Fit the study's methods on all the training images."""
    input:
        flow.stamp("publish_models"),


rule audit:
    """Rank the images by how likely their labels are to be wrong."""
    input:
        flow.stamp("publish_audit"),


rule labels:
    """Label the images of the study's `predict`, with each method fitted as for `models`."""
    input:
        flow.stamp("publish_labels"),


include: "rules/common.smk"
include: "rules/images.smk"
include: "rules/words.smk"
include: "rules/encoding.smk"
include: "rules/results.smk"
