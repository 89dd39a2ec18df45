"""A Run's files and commits. Start at `workspace.Workspace`.

What lands is what passed, by five rules:

1. A task's files follow from the graph. The planner names the commits, joining.py merges them, and
   worktree.py makes a folder exactly that, whatever was there before.
2. Agents share objects and nothing else: store.py has the objects, and task_repository.py each folder's `.git`.
3. Feedback faces the first result's gates. That is the planner's part (planner/revision.py).
4. The result is checked in the form in which it lands: steps/deliver.py and steps/check_merge.py.
5. Nothing that an agent made vanishes in silence: committing.py commits it or says why it cannot, and
   conflicts.py accepts no conflict that nobody settled.
"""
