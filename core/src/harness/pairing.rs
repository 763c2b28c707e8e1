//! Pairings of a harness and a model that are known to miss or fail whatever the wording.

use super::{Agent, Discovery};
use crate::wire::model::{Api, Model};

impl Agent {
    /// What is known to go wrong with this agent, and how to mend it. `mode` is the one that it will be in, if that is known.
    pub fn caution(&self, mode: Option<Discovery>) -> Option<String> {
        let Model::Hosted { provider, name } = &self.model else { return None };
        let manifest = &self.harness.manifest;
        let searches = mode.unwrap_or(self.expected_mode()) == Discovery::Search;
        let searches_by =
            |tool: &str| searches && manifest.dialect.search_tool.as_deref() == Some(tool);
        let trouble = match self.api {
            Api::OpenaiResponses if provider.is_openrouter() && searches_by("tool_search") => {
                "will probably score 0%: OpenRouter takes the harness's `tool_search` for its own, so no MCP tool is \
                 ever found. Use the provider `openai`"
            }
            Api::OpenaiChat if !provider.is_openrouter() && refuses_tools_on_chat(name) => {
                "will probably lose every run: from GPT-5.6 on, OpenAI refuses tools on Chat Completions. Use \
                 `openai-responses` if the harness has it, or else an earlier model"
            }
            Api::Anthropic
                if searches_by("ToolSearch")
                    && provider.is_openrouter()
                    && !name.contains("claude") =>
            {
                "may score 0%: the harness's search loads tools by a reference that only Claude models read. \
                 Set `discovery: eager`"
            }
            _ => return None,
        };
        Some(format!("Agent {} ({} with {}) {trouble}.", self.name, self.harness, self.model))
    }
}

fn refuses_tools_on_chat(model: &str) -> bool {
    let Some((_, rest)) = model.split_once("gpt-") else { return false };
    let mut numbers = rest
        .split('-')
        .next()
        .unwrap_or_default()
        .split('.')
        .map(|number| number.parse::<u32>().ok());
    let version = (numbers.next().flatten().unwrap_or(0), numbers.next().flatten().unwrap_or(0));
    // Azure writes GPT-3.5 as `gpt-35`.
    ((5, 6)..(35, 0)).contains(&version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_models_from_gpt_5_6_on_are_told_by_their_number() {
        assert_eq!(
            ["gpt-5.6-luna", "openai.gpt-6-sol", "gpt-5.10"].map(refuses_tools_on_chat),
            [true; 3]
        );
        assert_eq!(
            ["gpt-5.5", "gpt-4o", "gpt-35-turbo", "gpt-oss-120b", "qwen-7"]
                .map(refuses_tools_on_chat),
            [false; 5]
        );
    }
}
