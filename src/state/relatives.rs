//! What a subject waits for in its parent, its children and its siblings.

use super::{Cell, ProjectState};
use crate::derive::{State, Wait, WaitTarget};
use crate::rules::RouteId;

impl ProjectState {
    /// Returns the row that `cell`'s subject follows in a serial route.
    pub(super) fn find_previous_row(&self, cell: Cell) -> Option<usize> {
        let route = &self.rules.routes[cell.route];
        let is_sibling = |&row: &usize| {
            route.are_siblings(self.get_name(cell.route, row), self.get_name(cell.route, cell.row))
        };
        cell.row.checked_sub(1).filter(|_| route.serial).filter(is_sibling)
    }

    /// Returns the unfinished task of `row` that the next subject of a serial route waits for.
    pub(super) fn find_serial_blocker(&self, route: RouteId, row: usize) -> Option<Cell> {
        match self.rules.routes[route].serial_until {
            Some(phase) => Some(Cell { route, row, phase })
                .filter(|&cell| !self.get_state(cell).state.is_finished()),
            None => self.find_unfinished_phase(route, row),
        }
    }

    /// Returns the rows of the route `child` whose parent is called `parent`.
    pub(crate) fn list_child_rows(&self, child: RouteId, parent: &str) -> std::ops::Range<usize> {
        self.tables.routes[child].list_child_rows(&self.rules.routes[child], parent)
    }

    /// Returns an unfinished task of each relative that `cell` waits for. `state` is its own.
    pub(super) fn list_awaited_relatives<'a>(
        &'a self,
        cell: Cell,
        waits: &'a [Wait],
        state: State,
    ) -> impl Iterator<Item = Cell> + 'a {
        let (route, name) = (&self.rules.routes[cell.route], self.get_name(cell.route, cell.row));
        let parent = route.parent.as_ref().and_then(|parent| {
            let row = self.tables.routes[parent.route].find_row(route.get_parent_name(name))?;
            Some(Cell { route: parent.route, row, phase: parent.after? })
                .filter(|&cell| !self.get_state(cell).state.is_finished())
        });
        let siblings = waits.iter().filter_map(move |wait| match &wait.target {
            WaitTarget::Sibling(name) => self
                .find_unfinished_phase(cell.route, self.tables.routes[cell.route].find_row(name)?),
            _ => None,
        });
        let is_awaited = move |child: &&RouteId| {
            self.rules.routes[**child]
                .parent
                .as_ref()
                .is_some_and(|parent| parent.before == Some(cell.phase))
        };
        let children = route.children.iter().filter(is_awaited).flat_map(move |&child| {
            self.list_child_rows(child, name)
                .filter_map(move |row| self.find_unfinished_phase(child, row))
        });
        // A phase that does not apply has nothing to wait for, but it does hold up those after it.
        parent.into_iter().chain(siblings).filter(move |_| state != State::Skipped).chain(children)
    }
}
