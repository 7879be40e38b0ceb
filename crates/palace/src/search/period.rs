//! A question that is mostly a time, such as "what did we do last week". Words cannot answer it, so
//! the log of that period does.

use index::words;
use jiff::{Timestamp, ZonedDateTime};
use model::{Drawer, Filter, Kind, Masked, Period, Result};
use store::Snapshot;

use super::dates::Dates;
use super::{Answer, Hit, MAX_HITS, Query, Search};
use crate::browse;
use crate::history::{self, Log, LogQuery};
use crate::language::{Language, Languages, Words};

/// The fewest conversations that are described, whatever the number of hits that was asked for.
const MIN_CONVERSATIONS: usize = 32;

/// Tells whether a question has no words but a time, a way of asking, and the project's name.
fn is_mostly_a_time(query: &Query, languages: &Languages, dates: &Dates) -> bool {
    let is_project = |word: &str| {
        let mut wings = [&query.project, &query.filter.wing].into_iter().flatten();
        wings.any(|wing| match word.starts_with(words::is_unspaced) {
            true => wing.contains(word),
            false => wing.split(['_', '-']).any(|part| part == word),
        })
    };
    let rest = dates.without_times(&query.text).to_lowercase();
    let rest = rest.replace(|c: char| c.is_ascii_punctuation(), " ");
    let rest_words = Words::of(&rest);
    let used = (languages.sure.iter())
        .chain(&dates.language)
        .chain([&Language::ENGLISH]);
    let asking = Vec::from_iter(used.flat_map(|it| it.asking_spans(&rest_words)));
    let is_asking = |at: usize| {
        let span = rest_words.span(at..at + 1);
        asking.iter().any(|it| it.contains(&span.start))
            || words::is_stop_word(&rest[span.clone()])
            || is_project(&rest[span])
    };
    !query.text.contains(['"', '`']) && (0..rest_words.len()).all(is_asking)
}

impl Search<'_> {
    /// Returns the query's languages, and the moment that its times count from.
    fn setting_of(&self, query: &Query) -> (Languages, ZonedDateTime) {
        let settings = &self.engine.settings;
        let now = query.now.unwrap_or_else(Timestamp::now);
        let languages = query.languages(settings);
        (languages, now.to_zoned_datetime(settings.zone.clone()))
    }

    /// Returns the period that a few words such as "last week" or "May" name, if they do nothing else.
    pub fn period_named(&self, words: &str) -> Option<Period> {
        let query = Query::new(words, 0);
        let (languages, now) = self.setting_of(&query);
        let dates = Dates::of_period(words, &languages, &now);
        let period = dates.sole_period().into_iter().next();
        period.filter(|_| is_mostly_a_time(&query, &languages, &dates))
    }

    /// Answers a question that is mostly a time, or returns `None` for any other. The hits are what
    /// each conversation of the period told most in, and then the period's notes and commits.
    pub(super) fn look_back(&self, query: &Query) -> Result<Option<Answer>> {
        let (languages, now) = self.setting_of(query);
        let dates = Dates::find_in(&query.text, &languages, &now);
        let readings = dates.sole_period();
        if readings.is_empty() || !is_mostly_a_time(query, &languages, &dates) {
            return Ok(None);
        }
        let snapshot = self.engine.store.snapshot()?;
        let mut answer = Answer {
            periods: dates.described(&query.text),
            is_weak: true,
            ..Answer::default()
        };
        // A date without a year means the last such date on which anything happened.
        for period in readings {
            let filter = Filter {
                said: Period {
                    since: period.since.max(query.filter.said.since),
                    before: period
                        .before
                        .into_iter()
                        .chain(query.filter.said.before)
                        .min(),
                },
                ..query.filter.clone()
            };
            let log = self.log_of(&snapshot, query, &filter)?;
            let gists = log.iter().flat_map(|log| &log.entries);
            let mut found = Vec::from_iter(gists.map(|entry| entry.gist.clone()));
            let others = self.others_in(&snapshot, query, filter, log.as_ref())?;
            found.extend(others.into_iter().map(|drawer| (drawer, None)));
            if !found.is_empty() {
                let hits = found.into_iter().take(query.limit.min(MAX_HITS));
                answer.hits = hits
                    .map(|(it, partner)| Hit::unranked(it, partner))
                    .collect();
                answer.periods[0].1 = period;
                answer.log = log.filter(|log| log.total > 0);
                answer.is_weak = false;
                answer.confidence = 1.0;
                break;
            }
        }
        Ok(Some(answer))
    }

    /// Returns the log of a period, unless the filter selects something other than whole
    /// conversations.
    fn log_of(
        &self,
        snapshot: &Snapshot<'_>,
        query: &Query,
        filter: &Filter,
    ) -> Result<Option<Log>> {
        let plain = Filter {
            wing: filter.wing.clone(),
            said: filter.said,
            ..Filter::default()
        };
        let wanted = LogQuery {
            wing: filter.wing.clone(),
            project: query.project.clone(),
            period: filter.said,
            branch: query.branch.clone(),
            file: query.file.clone(),
            is_unfinished: false,
            limit: query.limit.clamp(MIN_CONVERSATIONS, MAX_HITS),
        };
        let log = (*filter == plain).then(|| history::log_in(self.engine, snapshot, &wanted));
        log.transpose()
    }

    /// Reads the latest drawers of a period that no log tells of. A file's sections count only where
    /// there is nothing else, since a file has the date of its last change.
    fn others_in(
        &self,
        snapshot: &Snapshot<'_>,
        query: &Query,
        mut filter: Filter,
        log: Option<&Log>,
    ) -> Result<Vec<Masked<Drawer>>> {
        let has_conversations = log.is_some_and(|log| log.total > 0);
        if filter.kinds.is_empty() {
            filter.kinds = vec![Kind::Note, Kind::Diary, Kind::Task];
            if !has_conversations {
                filter
                    .kinds
                    .extend([Kind::Section, Kind::User, Kind::Assistant]);
            }
        }
        let mut found = browse::latest(snapshot, &filter, MAX_HITS as u32, 0)?;
        if let Some(wanted) = query.drawers_concerned(self.engine, snapshot)? {
            let wanted = rustc_hash::FxHashSet::from_iter(wanted);
            found.retain(|drawer| wanted.contains(&drawer.row_id));
        }
        let is_file = |it: &Drawer| it.kind == Kind::Section && it.speaker.is_none();
        found.sort_by_key(|it| (Some(&it.wing) != query.project.as_ref(), is_file(it)));
        snapshot.mask_all(found.into_iter().take(query.limit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_question_about_nothing_but_a_time_is_one() {
        let now = jiff::civil::date(2026, 12, 25).at(9, 0, 0, 0);
        let now = now.to_zoned_datetime(jiff::tz::TimeZone::UTC).unwrap();
        let is_one = |text: &str| {
            let query = Query {
                project: Some("tide_tables".into()),
                ..Query::new(text, 5)
            };
            let dates = Dates::find(text, &now);
            !dates.sole_period().is_empty()
                && is_mostly_a_time(&query, &Languages::of(text, &[]), &dates)
        };
        for text in [
            "What did we do last week?",
            "what's happened since Monday",
            "yesterday",
            "Summarize what I've worked on between March and May 2026",
            "what did we get done in tide-tables on 2026-11-03",
            "昨天我們做了什麼？",
            "2026年11月3日は何をしましたか",
            "Was haben wir letzte Woche gemacht?",
            "Woran habe ich seit dem 3. Mai gearbeitet",
            "Qu'est-ce qu'on a fait hier ?",
            "Que s'est-il passé la semaine dernière dans tide-tables ?",
            "¿Qué hicimos la semana pasada?",
            "resumen de ayer",
            "O que a gente fez no mês passado?",
            "Что мы делали на прошлой неделе?",
            "帮我总结一下上周的工作",
            "先週やったことを教えてください",
        ] {
            assert!(is_one(text), "{text}");
        }
        for text in [
            "what did we do",
            "what did we do about the login last week",
            "why did the build fail yesterday",
            "\"2026-11-03\"",
            "what did we do on Monday and on 3 May",
            "昨天部署失敗了",
            "war yesterday",
            "Was war gestern mit dem Login los?",
            "Pourquoi le déploiement a échoué hier ?",
            "¿Qué pasó ayer con las facturas?",
            "O que fizemos ontem no banco?",
            "Что вчера случилось с базой?",
            "昨日のうどん",
        ] {
            assert!(!is_one(text), "{text}");
        }
    }
}
