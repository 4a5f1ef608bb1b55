"""What each kind of job does. The planner imports these, so heavy imports wait inside `run`."""
