"""What is built on a run: the audit, init and check, studies, and the conformance suite."""
