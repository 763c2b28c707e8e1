//! OAuth for a hosted server. rmcp makes the exchanges, and a file of the user's keeps each server's tokens.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::{env, io};

use async_trait::async_trait;
use pickrate_core::{digest, text};
use reqwest::Url;
use rmcp::transport::auth::OAuthClientConfig;
use rmcp::transport::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialStore,
    InMemoryCredentialStore, StoredCredentials,
};
use serde::{Deserialize, Serialize};

use super::{Cause, ClientError};

#[derive(Serialize, Deserialize)]
struct Saved {
    #[serde(flatten)]
    credentials: StoredCredentials,
    /// Some servers give each client one, and ask for it at each refresh.
    client_secret: Option<String>,
}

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

    fn read(&self) -> Result<Option<Saved>, AuthError> {
        match fs::read(self.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => serde_json::from_slice(&read.map_err(|error| self.failed(error))?)
                .map_err(|_| self.failed("it is damaged")),
        }
    }

    fn write(&self, saved: &Saved) -> Result<(), AuthError> {
        let write = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            // A temporary file is made for its owner alone.
            let file = tempfile::NamedTempFile::new_in(&self.folder)?;
            serde_json::to_writer(&file, saved)?;
            Ok(file.persist(self.path()).map(drop)?)
        };
        write().map_err(|error: io::Error| self.failed(error))
    }

    /// Waits until no other run or process holds the tokens. Dropping the file lets them go.
    async fn lock(&self) -> Result<File, AuthError> {
        let folder = self.folder.clone();
        let locked = tokio::task::spawn_blocking(|| {
            File::open(folder).and_then(|folder| folder.lock().map(|()| folder))
        });
        locked.await.map_err(|error| self.failed(error))?.map_err(|error| self.failed(error))
    }

    fn failed(&self, cause: impl std::fmt::Display) -> AuthError {
        AuthError::InternalError(format!("{}: {cause}", self.path().display()))
    }
}

#[async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read()?.map(|saved| saved.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let client_secret = self.read()?.and_then(|saved| saved.client_secret);
        self.write(&Saved { credentials, client_secret })
    }

    /// rmcp asks for this when the server names another issuer, as it can seem to during an outage. It then uses no
    /// token, so the file can stay until `logout`.
    async fn clear(&self) -> Result<(), AuthError> {
        Ok(())
    }
}

/// The user's login to one server.
pub(super) struct Tokens {
    manager: AuthorizationManager,
    file: TokenFile,
}

impl Tokens {
    /// `None` if the user has not logged in to the server at `url`.
    pub(super) async fn of(url: &str) -> Result<Option<Self>, Cause> {
        let Some(file) = TokenFile::of(url).ok().filter(|file| file.path().exists()) else {
            return Ok(None);
        };
        let Some(saved) = file.read().map_err(unusable)? else { return Ok(None) };
        let mut manager = AuthorizationManager::new(url).await.map_err(unusable)?;
        manager.set_credential_store(file.clone());
        if !manager.initialize_from_store().await.map_err(unusable)? {
            return Ok(None);
        }
        let mut client = OAuthClientConfig::new(saved.credentials.client_id, url);
        client.client_secret = saved.client_secret;
        manager.configure_client(client).map_err(unusable)?;
        Ok(Some(Self { manager, file }))
    }

    /// A token that has not run out, and is not the one that the server has `refused`. A refresh may end the older
    /// tokens, so only the first of many runs that ask makes one.
    pub(super) async fn other_than(&self, refused: Option<&str>) -> Result<String, Cause> {
        let fresh = async {
            let _lock = self.file.lock().await?;
            let token = self.manager.get_access_token().await?;
            if refused != Some(&token) {
                return Ok(token);
            }
            self.manager.refresh_token().await?;
            self.manager.get_access_token().await
        };
        fresh.await.map_err(unusable)
    }
}

fn unusable(error: AuthError) -> Cause {
    format!("your login cannot be used ({error}), so run `pickrate login URL` again")
}

/// A client that the server knows.
pub struct Registration {
    pub id: String,
    pub secret: Option<String>,
}

/// A login that waits for the user's consent. An earlier one stays until this one has succeeded.
pub struct Login {
    session: AuthorizationSession,
    received: InMemoryCredentialStore,
    client_secret: Option<String>,
    file: TokenFile,
}

impl Login {
    /// With no `client`, pickrate registers itself with the server.
    pub async fn begin(
        url: &str,
        callback: &str,
        client: Option<Registration>,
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
        let client = match client {
            Some(client) => client,
            None => {
                let scopes = manager.select_scopes(None, &[]);
                let scopes = Vec::from_iter(scopes.iter().map(String::as_str));
                let given = manager.register_client("pickrate", callback, &scopes).await?;
                Registration { id: given.client_id, secret: given.client_secret }
            }
        };
        let request = AuthorizationRequest::new(callback).with_preregistered_client(client.id);
        let request = client.secret.iter().fold(request, AuthorizationRequest::with_client_secret);
        let session =
            AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
        Ok(Self { session, received, client_secret: client.secret, file })
    }

    /// The address at which the user consents.
    pub fn address(&self) -> &str {
        self.session.get_authorization_url()
    }

    /// Takes the address that the browser was sent back to, and saves the tokens.
    pub async fn finish(&self, callback: &str) -> Result<&TokenFile, ClientError> {
        let query = Url::parse(callback).map_err(|error| ClientError(error.to_string()))?;
        let refusal =
            query.query_pairs().filter(|(key, _)| ["error", "error_description"].contains(&&**key));
        let refusal = Vec::from_iter(refusal.map(|(_, words)| words)).join(": ");
        if !refusal.is_empty() {
            return Err(ClientError(format!(
                "the server answered “{}”",
                text::brief(&refusal, 300)
            )));
        }
        self.session.handle_callback_url(callback).await?;
        let credentials = self.received.load().await?.ok_or(AuthError::AuthorizationRequired)?;
        self.file.write(&Saved { credentials, client_secret: self.client_secret.clone() })?;
        Ok(&self.file)
    }
}

impl From<AuthError> for ClientError {
    fn from(error: AuthError) -> Self {
        Self(error.to_string())
    }
}
