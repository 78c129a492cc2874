"""The settings that say who may use the bot, and how much."""

from pydantic import Field

from gateway.settings import values as v
from gateway.settings.sections.base import Section


class PeopleSettings(Section):
    owners: v.Commas[v.AccountName] = Field([], description="Accounts with every right, as `telegram:123`")
    users: v.Commas[v.AccountName] = Field(
        [], description="Accounts allowed as users; `discord:role:789` allows a role"
    )
    user_tools: v.Commas[v.Lower[str]] | None = Field(
        None, description="The names of the tools that users get; all if unset"
    )
    daily_tokens_per_user: v.Whole = Field(
        10_000_000, description="Each user's daily cap, in input and output tokens; not owners'. 0 for none"
    )
    daily_tokens_per_person: v.Count | None = Field(
        None, description="A daily cap in tokens for each person, owners too, in place of that one"
    )
    daily_tokens_overall: v.Count | None = Field(
        None, description="The daily cap on everyone together, in tokens"
    )
    daily_cost_per_person: v.Span | None = Field(
        None, description="Each person's daily cap, in the currency of the prices; owners too"
    )
    daily_cost_overall: v.Span | None = Field(
        None, description="The daily cap on everyone together, in that currency"
    )
