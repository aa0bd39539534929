import { stemmer } from 'stemmer';

/** Made at its first use, since that takes a while. */
let segmenter: Intl.Segmenter | undefined;
/** Scripts that are written without spaces, or with particles joined to their words. */
const UNSPACED: RegExp = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}]{2,}/gu;

const STOP_WORDS: Set<string> = new Set(
  `a about an and are as at be been but by can did do does for from had has have he her his how i if in into is it its me
  my of on or our s she should so that the their them there they this to was we were what when where which who whom whose
  why will with would you your 的 了 是 在 和 与 吗 呢 我 你 有 被 什么 哪 哪些 哪个 谁 多少`.split(/\s+/),
);

/**
 * What a text is indexed and searched by: stemmed words and, for Chinese and its neighbours, each pair of characters
 * too, since a dictionary splits names differently from one sentence to the next. Changing this needs a migration.
 */
export function termsOf(text: string): string[] {
  const folded = text
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '')
    .normalize('NFC')
    .toLowerCase();
  const terms: string[] = [];
  // The segmenter slows down with the square of the length, so it gets pieces.
  for (const [piece] of folded.matchAll(/[\s\S]{1,500}(?:\s|$)|[\s\S]{1,500}/gu)) {
    for (const { segment, isWordLike } of wordsOf(piece)) {
      if (!isWordLike) continue;
      const words = /^[\d.,]+$/.test(segment) ? [segment.replaceAll(',', '')] : segment.split(/[^\p{L}\p{N}\p{M}]+/u);
      for (const word of words) {
        if (word && word.length <= 80 && !STOP_WORDS.has(word))
          terms.push(/^[a-z]+$/.test(word) ? stemmer(word) : word);
      }
    }
  }
  for (const [run] of folded.matchAll(UNSPACED)) {
    const characters = [...run];
    for (let i = 1; i < characters.length; i++) terms.push(`+${characters[i - 1]}${characters[i]}`);
  }
  return terms;
}

function wordsOf(text: string): Intl.Segments {
  segmenter ??= new Intl.Segmenter('zh', { granularity: 'word' });
  return segmenter.segment(text);
}
