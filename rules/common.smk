from pictolex.workflow.results import RESULTS


wildcard_constraints:
    key="[0-9a-f]{20}",


rule step:
    """The template of every stage's rule. Nothing asks for its own output."""
    input:
        flow.inputs,
    output:
        flow.output("step"),
    log:
        flow.log("step"),
    conda:
        flow.environment
    threads: flow.threads
    priority: flow.priority
    resources:
        mem_mb=flow.memory_mb,
        runtime=flow.minutes,
    params:
        launch=flow.launcher,
    shell:
        "{params.launch} {output:q} {log:q} {threads}"
