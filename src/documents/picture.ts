import sharp from 'sharp';
import { grouped } from '../util/text.js';
import { type Contents, damaged, Unreadable } from './contents.js';

/** What every provider takes. As base64, that is 5 MB. */
const PORTABLE = { formats: ['png', 'jpeg', 'webp'], bytes: 3_750_000, side: 8000 };
/** Providers scale a picture down to less than this. */
const SCALED_PIXELS: number = 4_000_000;
const MAX_PIXELS: number = 250_000_000;

/** By Anthropic's rule, which is among the dearer ones. */
function tokensOf(pixels: number): number {
  return Math.min(2500, 85 + Math.ceil(pixels / 750));
}

/** A picture is sent as it is, unless a provider might refuse it or see it sideways. */
export async function readPicture(data: Buffer, mediaType: string): Promise<Contents> {
  const fail = (): never => {
    throw damaged('a picture');
  };
  const picture = sharp(data, { failOn: 'error', limitInputPixels: false, autoOrient: true });
  const { autoOrient, format, orientation = 1, pages = 1 } = await picture.metadata().catch(fail);
  const { width, height } = autoOrient;
  const size = `${grouped(width)} × ${grouped(height)} pixels`;
  if (width * height > MAX_PIXELS)
    throw new Unreadable(`has ${size}, and the limit is ${MAX_PIXELS / 1e6} million. Scale it down.`);

  // This decodes all of it, so it also finds the damage that a provider would.
  const scale = Math.min(1, Math.sqrt(SCALED_PIXELS / (width * height)), PORTABLE.side / Math.max(width, height));
  const scaled = await picture
    .resize({ width: Math.ceil(width * scale), height: Math.ceil(height * scale), fit: 'inside' })
    .flatten({ background: 'white' })
    .jpeg({ quality: 85 })
    .toBuffer()
    .catch(fail);
  const isPortable =
    PORTABLE.formats.includes(format) &&
    data.length <= PORTABLE.bytes &&
    Math.max(width, height) <= PORTABLE.side &&
    orientation + pages === 2;
  const tokens = tokensOf(width * height);
  return {
    kind: 'picture',
    mediaType,
    summary: `a picture of ${size}${pages > 1 ? `, with ${pages} pages or frames, of which only the first can be shown` : ''}`,
    view: isPortable ? { mediaType: `image/${format}`, tokens } : { mediaType: 'image/jpeg', tokens, data: scaled },
  };
}
