//! Converts the documents of an EPUB file to Markdown, in reading order.

use std::collections::{HashMap, HashSet};

use super::archive::{Archive, resolve_reference};
use super::html::{ClassStyles, Titles, write_html};
use super::writer::Writer;
use super::xml::{Element, parse_xml};

const CONTAINER_PATH: &str = "META-INF/container.xml";
const ENCRYPTION_PATH: &str = "META-INF/encryption.xml";

struct Item {
    path: String,
    media_type: String,
    is_navigation: bool,
}

pub(crate) fn convert_epub(bytes: &[u8]) -> Result<String, String> {
    let mut archive = Archive::open(bytes)?;
    let package_path = read_attributes(&mut archive, CONTAINER_PATH, "rootfile", "full-path")?;
    // A container may also list a rendition in another format.
    let package_path = package_path
        .iter()
        .min_by_key(|path| !path.ends_with(".opf"))
        .map(|path| resolve_reference("", path));
    let package_path =
        package_path.ok_or_else(|| format!("has no `rootfile` in `{CONTAINER_PATH}`"))?;
    let source = archive.read_text(&package_path)?;
    let package = parse_xml(&package_path, &source)?;
    let read_item = |item: &Element| {
        let path = resolve_reference(&package_path, &item.get_attribute("href")?);
        let media_type = item.get_attribute("media-type").unwrap_or_default();
        let is_navigation = media_type.contains("dtbncx")
            || item.get_attribute("properties").is_some_and(|names| names.contains("nav"));
        Some((item.get_attribute("id")?, Item { path, media_type, is_navigation }))
    };
    let items: Vec<_> = package.find_all("item").into_iter().filter_map(read_item).collect();
    let mut classes = ClassStyles::default();
    for (_, item) in &items {
        if item.media_type == "text/css" && archive.contains(&item.path) {
            classes.add_rules(&String::from_utf8_lossy(&archive.read_bytes(&item.path)?));
        }
    }
    let documents = read_spine(&mut archive, &package, &items)?;
    let mut write_documents = |titles: &mut HashMap<String, Titles>| -> Result<_, String> {
        let mut writer = Writer::default();
        for (path, source) in &documents {
            let titles = titles.remove(*path).unwrap_or_default();
            write_html(&parse_xml(path, source)?, &mut classes, titles, &mut writer);
        }
        Ok(writer)
    };
    let mut writer = write_documents(&mut HashMap::new())?;
    // Converted books often style paragraphs as headings, and list them only in the navigation.
    let mut navigation = items.iter().map(|(_, item)| item).filter(|item| item.is_navigation);
    if writer.heading_count < 2
        && let Some(item) = navigation.find(|item| archive.contains(&item.path))
    {
        writer = write_documents(&mut read_titles(&mut archive, &item.path)?)?;
    }
    Ok(writer.finish())
}

/// Returns the path and source of each document in the spine.
fn read_spine<'a>(
    archive: &mut Archive,
    package: &Element,
    items: &'a [(String, Item)],
) -> Result<Vec<(&'a str, String)>, String> {
    let items: HashMap<_, _> = items.iter().map(|(id, item)| (id, item)).collect();
    let mut encrypted_paths = Vec::new();
    if archive.contains(ENCRYPTION_PATH) {
        encrypted_paths = read_attributes(archive, ENCRYPTION_PATH, "CipherReference", "URI")?;
    }
    let encrypted_paths: HashSet<_> =
        encrypted_paths.iter().map(|uri| resolve_reference("", uri)).collect();
    let mut documents = Vec::new();
    for reference in package.find_all("itemref") {
        let id = reference.get_attribute("idref").unwrap_or_default();
        let item = items
            .get(&id)
            .ok_or_else(|| format!("has `{id}` in its spine and not in its manifest"))?;
        if encrypted_paths.contains(&item.path) {
            return Err(format!("has an entry `{}` that is encrypted (DRM)", item.path));
        }
        if !item.media_type.starts_with("image/") || item.media_type.ends_with("xml") {
            documents.push((item.path.as_str(), archive.read_text(&item.path)?));
        }
    }
    Ok(documents)
}

fn read_attributes(
    archive: &mut Archive,
    path: &str,
    element_name: &str,
    attribute_name: &str,
) -> Result<Vec<String>, String> {
    let source = archive.read_text(path)?;
    let root = parse_xml(path, &source)?;
    let elements = root.find_all(element_name).into_iter();
    Ok(elements.filter_map(|element| element.get_attribute(attribute_name)).collect())
}

/// Reads a navigation document or an NCX file. Returns the titles by the path of their document.
fn read_titles(archive: &mut Archive, path: &str) -> Result<HashMap<String, Titles>, String> {
    let source = archive.read_text(path)?;
    let root = parse_xml(path, &source)?;
    // Any later `nav` lists pages or landmarks.
    let contents = root.find_all("nav").first().copied().unwrap_or(&root);
    let (mut titles, mut parents) = (HashMap::<String, Titles>::new(), vec![(contents, 1)]);
    while let Some((parent, level)) = parents.pop() {
        for entry in [parent.find_all("li"), parent.find_all("navPoint")].concat() {
            parents.push((entry, level + 1));
            let label = entry.find_child("a").or_else(|| entry.find_child("navLabel"));
            let target = entry.children().find_map(|child| {
                child.get_attribute("href").or_else(|| child.get_attribute("src"))
            });
            if let Some((label, target)) = label.zip(target) {
                let (document, fragment) = target.split_once('#').unwrap_or((&target, ""));
                let by_fragment = titles.entry(resolve_reference(path, document)).or_default();
                by_fragment.entry(fragment.into()).or_default().push((level, label.collect_text()));
            }
        }
    }
    Ok(titles)
}
