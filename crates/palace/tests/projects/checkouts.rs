//! Each checkout has its own text of a file.

use std::fs;

use model::Job;
use palace::forget::Target;
use palace::mine::SyncRequest;

use crate::scene::{Scene, export, import, mine, paragraph, search, wings};

fn version(limit: u32) -> String {
    let limit = paragraph(&format!("Limit {limit}"));
    format!("{}\n\n{limit}", paragraph("Common"))
}

fn with_trial() -> Scene {
    let scene = Scene::new();
    scene.repository("shop", None, &version(3));
    scene.git("shop", "worktree add ../trial");
    scene.write("trial/notes.md", &version(99));
    scene.mine("shop");
    scene.mine("trial");
    scene
}

#[test]
fn a_search_prefers_its_own_checkout_and_marks_anothers() {
    let scene = with_trial();
    assert!(wings(&scene.palace).values().eq([&["shop"]; 3]));
    let path = |name: &str| scene.home.join(name).to_str().unwrap().to_owned();
    for (here, own, there) in [("shop", "Limit 3", "trial"), ("trial", "Limit 99", "shop")] {
        let from = scene.home.join(here);
        let hits = search(&scene.palace, &from, "limit");
        let file = from.join("notes.md").to_str().unwrap().to_owned();
        assert_eq!(hits[0], (paragraph(own), file.clone(), None));
        assert_eq!(hits[1].2, Some(path(there)));
        let common = search(&scene.palace, &from, "common").remove(0);
        assert_eq!(common, (paragraph("Common"), file, None));
    }
    let outside = search(&scene.palace, &scene.home, "limit");
    assert!(outside[..2].iter().all(|hit| hit.2.is_some()));
}

#[test]
fn shared_text_stays_until_no_checkout_has_it() {
    let scene = with_trial();
    fs::remove_file(scene.home.join("shop/notes.md")).unwrap();
    let request = SyncRequest {
        folders: vec![scene.home.clone()],
        wing: None,
        apply: true,
    };
    scene
        .palace
        .miner()
        .sync(&request, &Job::unattended())
        .unwrap();
    assert!(
        wings(&scene.palace)
            .into_keys()
            .eq(["Common", "Limit 99"].map(paragraph))
    );
    scene.write("trial/notes.md", "");
    scene.mine("trial");
    assert!(wings(&scene.palace).is_empty());
}

#[test]
fn machines_with_a_project_at_one_path_keep_their_own_text() {
    let scene = Scene::new();
    let laptop = scene.other("laptop");
    let remote = Some("example.org:acme/shop");
    scene.repository("shop", remote, &version(3));
    mine(&laptop, &scene.home.join("shop"), None);
    scene.rename("shop", "away/shop");
    scene.repository("shop", remote, &version(4));
    import(&scene.palace, &export(&laptop));
    scene.mine("shop");
    import(&laptop, &export(&scene.palace));
    let stale = export(&laptop);
    scene.write("shop/notes.md", "All new.");
    scene.mine("shop");
    import(&scene.palace, &stale);
    import(&laptop, &export(&scene.palace));
    for palace in [&scene.palace, &laptop] {
        let expected = ["All new.".into(), paragraph("Common"), paragraph("Limit 3")];
        assert!(wings(palace).into_keys().eq(expected));
    }
}

#[test]
fn a_forgotten_file_comes_back_from_no_checkout() {
    let scene = with_trial();
    let path = scene.home.join("trial/notes.md");
    let target = Target::Sources(vec![path.to_str().unwrap().into()]);
    scene
        .palace
        .forget()
        .apply(&target, &Job::unattended())
        .unwrap();
    scene.git(".", "clone shop third");
    scene.write("third/notes.md", &version(5));
    scene.mine("third");
    assert!(wings(&scene.palace).is_empty());
}
