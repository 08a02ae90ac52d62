//! The files that several subjects read, which one deriver reads and parses once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::{Deriver, FileSet, FileState, Member};
use crate::parallel::lock_mutex;
use crate::rules::{Artifact, ArtifactId, RouteId};
use crate::vfs::{Content, Glob, GlobSet, Observation, ProjectPath, Recorder, Variables, View};

/// Files that several subjects read, with the observations made to read them.
pub(crate) struct SharedFileSet {
    pub(super) files: Arc<FileSet>,
    pub observations: Vec<Observation>,
}

type SetSlot = Arc<OnceLock<Arc<SharedFileSet>>>;

#[derive(Default)]
pub(super) struct SharedFiles {
    sets: Mutex<HashMap<(RouteId, ArtifactId, Glob), SetSlot>>,
    /// The text files of the globs among `sets`. Other artifacts often name the same files.
    texts: Mutex<HashMap<ProjectPath, (Content, Observation)>>,
}

impl SharedFiles {
    pub(super) fn get_set(
        &self,
        deriver: &Deriver,
        route: RouteId,
        index: ArtifactId,
        globs: GlobSet,
    ) -> Arc<SharedFileSet> {
        let artifact = &deriver.rules.routes[route].artifacts[index];
        let key = (route, index, globs.pattern.clone());
        let slot = lock_mutex(&self.sets).entry(key).or_default().clone();
        let read_set = || {
            let view = Recorder::new(&*deriver.view);
            let files = FileSet::read(&view, self, artifact, globs);
            let set = SharedFileSet { files, observations: view.take_observations() };
            if artifact.is_collection {
                lock_mutex(&self.texts).extend(set.list_texts());
            }
            Arc::new(set)
        };
        slot.get_or_init(read_set).clone()
    }

    /// Like [`Member::read`]. A file that a shared glob holds is recorded in `view`, and not read.
    pub(super) fn read_member(
        &self,
        view: &Recorder<&dyn View>,
        artifact: &Artifact,
        path: ProjectPath,
        variables: Variables,
    ) -> Member {
        let Some((content, observation)) = lock_mutex(&self.texts).get(&path).cloned() else {
            return Member::read(view, artifact, path, variables);
        };
        view.extend(vec![observation]);
        Member::from_state(artifact, path, FileState::File(content), variables)
    }
}

impl SharedFileSet {
    fn list_texts(&self) -> impl Iterator<Item = (ProjectPath, (Content, Observation))> {
        self.files.members.iter().filter_map(|member| {
            let content = member.content().filter(|content| content.document.is_some())?;
            let start = self.observations.partition_point(|seen| *seen.path < *member.path);
            let mut same_path =
                self.observations[start..].iter().take_while(|seen| *seen.path == *member.path);
            // With two observations, the file changed during the read.
            let observation = same_path.next().filter(|_| same_path.next().is_none())?;
            Some((member.path.clone(), (content.clone(), observation.clone())))
        })
    }
}
