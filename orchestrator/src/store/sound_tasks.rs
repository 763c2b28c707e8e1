//! The tasks that have passed their try-outs. One that failed is tried anew, since the cause may have passed.

use pickrate_worker::Sound;

use super::sql::sql;
use super::{Result, Store};

impl Store {
    pub(crate) async fn sound_task(&self, digest: &str) -> Result<Option<Sound>> {
        let read = sql!("SELECT makes_its_program FROM sound_tasks WHERE digest = $1", digest);
        let rows: Vec<(bool,)> = self.db.all(read).await?;
        Ok(rows
            .first()
            .map(|&(makes_its_program,)| Sound { makes_its_program, part_of_the_reward: None }))
    }

    pub(crate) async fn add_sound_task(&self, digest: &str, sound: Sound) -> Result<()> {
        let add = "INSERT INTO sound_tasks (digest, makes_its_program) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.db.run(sql!(add, digest, sound.makes_its_program)).await
    }
}
