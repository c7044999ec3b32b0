"""Who answers a side question, and how its cost shows in the task."""

from msgspec import Struct

from rolemux.errors import RoleMuxError
from rolemux.tasks.family import Family, focus
from rolemux.tasks.roles import Profile
from rolemux.tasks.task import QUESTION, Session, Spending, Task
from rolemux.tasks.turns import with_spending
from rolemux.tasks.usage import Usage


class Witness(Struct, frozen=True):
    """The role that knows a task's work best."""

    task: Task
    role: str

    @property
    def profile(self) -> Profile:
        return self.task.profile(self.role)

    @property
    def session(self) -> Session | None:
        """Its session, if that is saved, is of the role's present model, and is between turns."""
        session = self.task.agents.sessions.get(self.role)
        if session is None or not session.established or self.role in self.task.open_turns:
            return None
        if (session.provider, session.model) != (self.profile.provider, self.profile.model):
            return None
        return session


def subject_of(family: Family, task_id: str) -> Task:
    """The task that a question is about. A plan's id stands for its integration, once there is one."""
    task = family.member(task_id)
    if task.is_plan and family.integration:
        return family.integration
    return focus(family, task)


def witness_of(family: Family, subject: Task) -> Witness:
    """The author. A plan's only unit speaks for its integration, and a reviewer for a person's change."""
    if subject is family.integration and "implementer" not in subject.agents.sessions:
        units = family.started_units
        if len(units) == 1:
            return Witness(units[0], "implementer")
    roles = [subject.author, subject.reviewer]
    if subject.is_review and subject.author not in subject.agents.sessions:
        roles.reverse()
    for role in roles:
        if subject.has_profile(role):
            return Witness(subject, role)
    amend = f"rolemux amend {subject.id} --role {subject.author} --runner P --model M"
    raise RoleMuxError("BAD_CONFIG", f"{subject.id} has no model to ask. Give it one with `{amend}`.")


def question_counted(task: Task, profile: Profile, usage: Usage) -> Task:
    """It has a row of its own, so that it uses up none of a role's turns and names no author."""
    return with_spending(task, Spending(QUESTION, profile.provider, profile.model, usage))
