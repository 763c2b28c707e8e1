//! OAuth for a hosted server. rmcp makes the exchanges, and a file of the user's keeps each server's tokens.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::{env, io};

use async_trait::async_trait;
use pickrate_core::digest;
use reqwest::Url;
use rmcp::transport::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession,
    CredentialRefreshGuard, CredentialStore, InMemoryCredentialStore, StoredCredentials,
};

use super::{Cause, ClientError};

/// The file with one server's tokens. Only its user can read it.
#[derive(Clone)]
pub struct TokenFile {
    folder: PathBuf,
    name: String,
}

impl TokenFile {
    /// The folder of all such files. `None` if the user has no home folder.
    pub fn folder() -> Option<PathBuf> {
        let state =
            env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|own| own.is_absolute());
        Some(state.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("pickrate/tokens"))
    }

    /// A server is known by its scheme, host, port and path.
    pub fn of(url: &str) -> Result<Self, ClientError> {
        let failed = |cause: &str| ClientError(cause.to_owned());
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| failed("the address must start with http:// or https://"))?;
        let server =
            format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
        let folder =
            Self::folder().ok_or_else(|| failed("there is no home folder to keep a token in"))?;
        Ok(Self { folder, name: format!("{}.json", &digest::sha256(server.as_bytes())[..32]) })
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    /// Returns whether there was one.
    pub fn remove(&self) -> io::Result<bool> {
        match fs::remove_file(self.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }

    fn write(&self, credentials: &StoredCredentials) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        // A temporary file is made for its owner alone.
        let file = tempfile::NamedTempFile::new_in(&self.folder)?;
        serde_json::to_writer(&file, credentials)?;
        Ok(file.persist(self.path()).map(drop)?)
    }

    fn failed(&self, cause: impl std::fmt::Display) -> AuthError {
        AuthError::InternalError(format!("{}: {cause}", self.path().display()))
    }
}

#[async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        match fs::read(self.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => serde_json::from_slice(&read.map_err(|error| self.failed(error))?)
                .map_err(|_| self.failed("it is damaged")),
        }
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.write(&credentials).map_err(|error| self.failed(error))
    }

    /// rmcp asks for this when the server names another issuer, as it can seem to during an outage. It then uses no
    /// token, so the file can stay until `logout`.
    async fn clear(&self) -> Result<(), AuthError> {
        Ok(())
    }

    /// A refresh token may work only once, so runs and processes refresh in turn.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let folder = self.folder.clone();
        let locked = tokio::task::spawn_blocking(|| {
            File::open(folder).and_then(|folder| folder.lock().map(|()| folder))
        });
        let lock = locked
            .await
            .map_err(|error| self.failed(error))?
            .map_err(|error| self.failed(error))?;
        Ok(Some(CredentialRefreshGuard::new(lock)))
    }
}

/// What gives the tokens of the user's login to the server at `url`. `None` if there is no such login.
pub(super) async fn logged_in(url: &str) -> Result<Option<AuthorizationManager>, Cause> {
    let Some(file) = TokenFile::of(url).ok().filter(|file| file.path().exists()) else {
        return Ok(None);
    };
    let mut manager = AuthorizationManager::new(url).await.map_err(unusable)?;
    manager.set_credential_store(file);
    Ok(manager.initialize_from_store().await.map_err(unusable)?.then_some(manager))
}

pub(super) fn unusable(error: AuthError) -> Cause {
    format!("your login cannot be used ({error}), so run `pickrate login URL` again")
}

/// A login that waits for the user's consent. An earlier one stays until this one has succeeded.
pub struct Login {
    session: AuthorizationSession,
    received: InMemoryCredentialStore,
    file: TokenFile,
}

impl Login {
    /// With no `client_id`, pickrate registers itself with the server.
    pub async fn begin(
        url: &str,
        callback: &str,
        client_id: Option<&str>,
    ) -> Result<Self, ClientError> {
        let file = TokenFile::of(url)?;
        let mut manager = AuthorizationManager::new(url).await?;
        let found = manager.resolve_metadata().await?;
        if !found.source.is_discovered() {
            return Err(ClientError("it does not answer, or names no server to log in at".into()));
        }
        manager.set_metadata(found.metadata);
        let received = InMemoryCredentialStore::new();
        manager.set_credential_store(received.clone());
        let request = AuthorizationRequest::new(callback).with_client_name("pickrate");
        let request =
            client_id.into_iter().fold(request, AuthorizationRequest::with_preregistered_client);
        let session =
            AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
        Ok(Self { session, received, file })
    }

    /// The address at which the user consents.
    pub fn address(&self) -> &str {
        self.session.get_authorization_url()
    }

    /// Takes the address that the browser was sent back to, and saves the tokens.
    pub async fn finish(&self, callback: &str) -> Result<&TokenFile, ClientError> {
        self.session.handle_callback_url(callback).await?;
        self.file
            .save(self.received.load().await?.ok_or(AuthError::AuthorizationRequired)?)
            .await?;
        Ok(&self.file)
    }
}

impl From<AuthError> for ClientError {
    fn from(error: AuthError) -> Self {
        Self(error.to_string())
    }
}
