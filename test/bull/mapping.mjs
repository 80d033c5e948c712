// The mapping of the tests' bridges: a job's data says what to do with it.
export default function map({ data }) {
  if (data.throws) throw new Error(data.throws);
  return { key: data.key, ...data.options };
}
