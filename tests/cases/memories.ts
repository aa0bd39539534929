/** Memories, each with a question that it answers. Model-written and model-labelled. */
export const MEMORIES = [
  ['Invoices for Acme go to billing@acme.example on the first of the month.', 'Where does the Acme invoice go?'],
  ['Invoices for Borealis are paid in kronor, within thirty days.', 'How does Borealis pay an invoice?'],
  ['Acme renewed its support contract until March.', 'When was the contract renewal of Acme?'],
  ['The staging database is restored from a backup every night.', 'How often do we restore staging?'],
  ['The production database keeps its backups for ninety days.', 'How long is a production backup kept?'],
  ['Deployments are frozen on Fridays and during the audit.', 'Can I deploy on a Friday?'],
  ['Order 4112 was charged twice, and refunded.', 'What happened to order 4112?'],
  ['Order 4127 was shipped to the wrong address.', 'What happened to order 4127?'],
  ['The flaky test is caused by a timer in the retry queue.', 'what causes FLAKY tests'],
  ['The warehouse in Malmö closes at four on weekdays.', 'When does the Malmö warehouse close?'],
  ['上海仓库每周三盘点库存。', '上海的仓库什么时候盘点？'],
  ['北京仓库只存放退货商品。', '退货放在哪个仓库？'],
  ['报销单需要经理签字，并在月底前提交。', '报销需要谁签字？'],
  ['会议室的投影仪密码贴在门后。', '投影仪的密码是多少？'],
  ['客户 Acme 的合同编号是 HT-2031。', 'Acme 合同编号'],
];
