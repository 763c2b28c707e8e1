//! Whoever speaks after the agent has ended its turn.

use pickrate_core::limits;
use pickrate_core::task::prompt::Prompt;
use pickrate_core::task::user::{Message, UserView};

use crate::gateway::Twin;
use crate::provider::{Ledger, SendError, Upstream};

#[derive(Clone)]
pub enum User {
    /// The messages that are still to come.
    Scripted(Vec<String>),
    Simulated {
        model: Box<Upstream>,
        view: UserView,
        last_said: String,
    },
}

impl User {
    pub const SILENT: Self = Self::Scripted(Vec::new());

    /// `model` plays the user if `prompt` has a goal.
    pub fn of(prompt: &Prompt, model: Option<&Upstream>) -> Self {
        match prompt.goal.clone().zip(model.cloned().map(Box::new)) {
            Some((goal, model)) => Self::Simulated {
                model,
                view: UserView { goal, conversation: Vec::new() },
                last_said: prompt.text.clone(),
            },
            None => Self::Scripted(prompt.then.clone()),
        }
    }

    /// The most times that the user is asked to answer. A simulated user is asked once more than it may speak, since
    /// only that shows whether it was done.
    pub(crate) fn most_answers(&self) -> usize {
        match self {
            Self::Scripted(messages) => messages.len(),
            Self::Simulated { .. } => limits::SIMULATED_FOLLOW_UPS + 1,
        }
    }

    /// The most messages that may follow the prompt.
    pub(crate) fn most_messages(&self) -> usize {
        match self {
            Self::Scripted(messages) => messages.len(),
            Self::Simulated { .. } => limits::SIMULATED_FOLLOW_UPS,
        }
    }

    /// Answers the agent's `words`. `None` ends the conversation.
    pub async fn answer(
        &mut self,
        words: &str,
        ledger: &dyn Ledger,
    ) -> Result<Option<Message>, SendError> {
        self.answer_a_twin(words, ledger, None).await
    }

    /// The same, in a run that may have twins.
    pub(crate) async fn answer_a_twin(
        &mut self,
        words: &str,
        ledger: &dyn Ledger,
        twin: Option<&Twin>,
    ) -> Result<Option<Message>, SendError> {
        match self {
            Self::Scripted(messages) => Ok((!messages.is_empty())
                .then(|| Message { text: messages.remove(0), is_closing: false })),
            Self::Simulated { model, view, last_said } => {
                view.add(last_said, words);
                let ask = async || {
                    let reply = model.ask_for_json(|name| view.request(name), ledger).await?;
                    view.read(&reply).map_err(SendError::GaveUp)
                };
                let said = twin.map(|twin| twin.users_answer_to(view)).unwrap_or_default();
                let message = said.get_or_try_init(ask).await?.clone();
                Ok(message.inspect(|message| message.text.clone_into(last_said)))
            }
        }
    }
}
